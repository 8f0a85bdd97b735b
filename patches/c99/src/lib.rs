//! Stands in for the `c99` crate, whose build script runs a CMake project that CMake 4 refuses.
//!
//! `softfloat-sys` takes only these types from it, and is built only for x86-64 Linux.

#![no_std]
#![allow(non_camel_case_types)]

pub type uint_fast8_t = u8;
pub type int_fast64_t = i64;
pub type uint_fast64_t = u64;

// The C libraries differ here: glibc takes a whole register, and musl does not.
#[cfg(not(target_env = "musl"))]
pub type int_fast32_t = i64;
#[cfg(not(target_env = "musl"))]
pub type uint_fast32_t = u64;
#[cfg(target_env = "musl")]
pub type int_fast32_t = i32;
#[cfg(target_env = "musl")]
pub type uint_fast32_t = u32;
