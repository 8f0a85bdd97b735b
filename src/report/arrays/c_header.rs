//! Arrays as constants of C.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::coded::Coded;
use crate::base::builtin;
use crate::base::error::{Result, bail};
use crate::base::text::printable;

const CODES_ON_A_LINE: u64 = 12;

/// A header whose names are known not to clash.
pub struct CHeader {
    /// Of each array, and in upper case, of each macro.
    prefix: String,
}

impl CHeader {
    /// `stem` is the file's name without its suffix.
    pub fn new<'a>(stem: &str, arrays: impl Iterator<Item = &'a Coded>) -> Result<Self> {
        let mut prefix = identifier(stem);
        if !prefix.starts_with(|first: char| first.is_ascii_alphabetic()) {
            prefix.insert_str(0, "model_");
        }
        let header = Self { prefix };
        let taken = names_of_c();
        let mut owners = FxHashMap::default();
        owners.insert(header.guard(), "the include guard".to_owned());
        owners.insert(header.macro_name("STEPS"), "the count of steps".to_owned());
        for array in arrays {
            let macros = header.macros(array).map(|(name, _)| name);
            for name in [header.array_name(array)].into_iter().chain(macros) {
                if taken.contains(&*name) {
                    bail!(
                        "in C, `{}` would be `{name}`, which the language or a standard header has taken; rename the header",
                        array.name
                    );
                }
                if let Some(other) = owners.insert(name.clone(), format!("`{}`", array.name)) {
                    bail!(
                        "in C, {other} and `{}` would both use the name `{name}`; rename one in the model",
                        array.name
                    );
                }
            }
        }
        Ok(header)
    }

    pub fn write(&self, file: &mut File, title: &str, arrays: &mut [Coded]) -> io::Result<()> {
        let mut out = BufWriter::new(file);
        writeln!(out, "{}", comment(&format!("From {title}.")))?;
        writeln!(out, "#ifndef {0}\n#define {0}\n\n#include <stdint.h>", self.guard())?;
        if let Some(stepped) = arrays.iter().find(|array| array.role.has_steps()) {
            writeln!(out, "\n#define {} {}", self.macro_name("STEPS"), stepped.shape()[0])?;
        }
        for array in arrays {
            writeln!(out, "\n{}", comment(&array.description()))?;
            for (name, value) in self.macros(array) {
                let value = if value < 0 { format!("({value})") } else { value.to_string() };
                writeln!(out, "#define {name} {value}")?;
            }
            self.write_array(&mut out, array)?;
        }
        writeln!(out, "\n#endif")?;
        out.flush()
    }

    fn write_array(&self, out: &mut impl Write, array: &mut Coded) -> io::Result<()> {
        let shape = array.shape();
        let type_bits = 8 * array.spool.size as u32;
        let is_signed = array.is_signed();
        let is_pattern = array.fraction_bits().is_none();
        let sign = if is_signed { "" } else { "u" };
        let axes = shape.iter().map(|len| format!("[{len}]")).join("");
        write!(out, "static const {sign}int{type_bits}_t {}{axes} = ", self.array_name(array))?;

        let digits = array.bits.div_ceil(4) as usize;
        let unused_bits = u64::BITS - type_bits;
        let literal = |code: u64| match (code << unused_bits) as i64 >> unused_bits {
            _ if is_pattern => format!("0x{code:0digits$x}"),
            _ if !is_signed => format!("{code}u"),
            // C reads a minus sign apart from its number, and this number alone is too large.
            i64::MIN => "INT64_MIN".to_owned(),
            signed => signed.to_string(),
        };
        write_braced(out, &shape, 0, &mut array.spool.elements()?.map_ok(literal))?;
        writeln!(out, ";")
    }

    fn guard(&self) -> String {
        format!("TARPIT_{}_H", self.prefix.to_uppercase())
    }

    fn array_name(&self, array: &Coded) -> String {
        format!("{}_{}", self.prefix, identifier(&array.name))
    }

    fn macro_name(&self, name: &str) -> String {
        format!("{}_{name}", self.prefix.to_uppercase())
    }

    /// The array's own name keeps its case, since `B` and `b` are two weights.
    fn macros(&self, array: &Coded) -> impl Iterator<Item = (String, i64)> {
        let values = [("BITS", Some(array.bits.into())), ("FRACTION_BITS", array.fraction_bits())];
        let name = identifier(&array.name);
        values
            .into_iter()
            .filter_map(move |(suffix, value)| Some((self.macro_name(&format!("{name}_{suffix}")), value?)))
    }
}

/// Takes as many literals as `shape` holds, and writes them in a pair of braces for each axis.
fn write_braced(
    out: &mut impl Write,
    shape: &[u64],
    depth: usize,
    literals: &mut impl Iterator<Item = io::Result<String>>,
) -> io::Result<()> {
    let Some((&len, inner)) = shape.split_first() else {
        return out.write_all(literals.next().expect("the array fills its shape")?.as_bytes());
    };
    let is_one_line = inner.is_empty() && len <= CODES_ON_A_LINE;
    let indent = "    ".repeat(depth);
    write!(out, "{{")?;
    for index in 0..len {
        if index > 0 {
            write!(out, ",")?;
        }
        if !is_one_line && (!inner.is_empty() || index % CODES_ON_A_LINE == 0) {
            write!(out, "\n{indent}    ")?;
        } else if index > 0 {
            write!(out, " ")?;
        }
        write_braced(out, inner, depth + 1, literals)?;
    }
    if is_one_line { write!(out, "}}") } else { write!(out, "\n{indent}}}") }
}

/// Punctuation becomes `_`, and a character beyond ASCII its code point, such as `u03b1`.
fn identifier(name: &str) -> String {
    let spelled = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_ascii() => "_".to_owned(),
        _ => format!("u{:04x}", u32::from(c)),
    };
    name.chars().map(spelled).collect()
}

/// The names that C, C++ or a standard header has taken, of those that have a `_` as all of ours do.
fn names_of_c() -> FxHashSet<&'static str> {
    let list = builtin::file("c-names.txt").expect("the list is built in");
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}

/// No `text` can end it, or open another.
fn comment(text: &str) -> String {
    format!("/* {} */", printable(text).replace("*/", "* /").replace("/*", "/ *"))
}
