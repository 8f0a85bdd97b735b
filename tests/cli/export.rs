//! `export`, and `trace -o FILE.npz`.

use std::io::Read;

use itertools::Itertools;

use crate::shell::{Shell, source};

const CC: &str = "cc -std=c99 -pedantic -Wall -Wextra -Werror";

const ELMAN: &str = "inputs = 2\ncell = 'irnn'\nreadout = 'V @ h'\n[weights]\n\
    W = [[0.71, -1.3], [-0.42, 0.9], [2.6, 0.33]]\n\
    U = [[0.5, -0.21, 0.1], [0.37, 0.93, -0.6], [-0.15, 0.44, 0.81]]\n\
    V = [[1.1, -0.7, 0.3], [-2.2, 0.1, 0.05]]\nb = [0.1, -0.05, 0.3]\nh0 = [0.25, 0.1, 1.7]\n";

/// The words of a file for `$readmemh`.
fn hex(shell: &Shell, name: &str) -> Vec<u64> {
    let text = shell.read(name);
    assert!(text.starts_with("// "), "{text}");
    text.lines().skip(1).map(|line| u64::from_str_radix(line, 16).unwrap()).collect()
}

/// The shape and the elements of an array, which must be of the type `T`.
fn npz<T: npyz::Deserialize>(shell: &Shell, file: &str, key: &str) -> (Vec<u64>, Vec<T>) {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(shell.path(file)).unwrap()).unwrap();
    let mut bytes = Vec::new();
    archive.by_name(&format!("{key}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
    let array = npyz::NpyFile::new(bytes.as_slice()).unwrap();
    (array.shape().to_vec(), array.into_vec().unwrap())
}

/// The values of a variable after each step, as the CSV of `trace` has them.
fn traced(shell: &Shell, flags: &str, variable: &str) -> Vec<f64> {
    let rows = shell.rows(&format!("tarpit trace {flags} --watch {variable}"));
    rows.iter().filter(|row| row["step"] != "0").map(|row| row["value"].parse().unwrap()).collect()
}

/// Each narrow float of ml_dtypes: its name, its pattern of NaN, and the value of each pattern.
fn ml_dtypes() -> Vec<(String, Option<u64>, Vec<f64>)> {
    let float = |line: &str| {
        let words = line.split(' ').collect_vec();
        (words[0].to_owned(), words[1].parse().ok(), words[2..].iter().map(|word| word.parse().unwrap()).collect())
    };
    source("tests/export/patterns.txt").lines().skip(1).map(float).collect()
}

#[test]
fn a_c_program_in_integers_gets_the_exported_states() {
    let shell = Shell::new();
    shell.write("net.toml", ELMAN);
    // The second range is so narrow that sums wrap.
    for (format, unit) in [("ap_fixed<16,6>", 1024.0), ("ap_fixed<16,3>", 8192.0)] {
        let flags = format!("net.toml -p '{format}' --signal noise:300");
        shell.ok(&format!("tarpit export {flags} -o net.h"));
        let printed = shell.ok(&format!("{CC} -I. $ROOT/tests/export/elman.c -o elman && ./elman"));
        let states = printed.lines().map(|line| line.parse::<f64>().unwrap() / unit).collect_vec();
        assert_eq!(states, traced(&shell, &flags, "h"));
        assert!(states.iter().map(|state| state.to_bits()).unique().count() > 300);
    }
    shell.ok("tarpit export net.toml -p 'ap_fixed<16,6,AP_RND>' --signal noise:300 -o net.h");
    assert_eq!(
        shell.run(&format!("{CC} -I. $ROOT/tests/export/elman.c -o elman && ./elman; exit $(($? + 10))")).status,
        Some(11)
    );
}

#[test]
fn each_kind_of_file_has_the_same_codes() {
    let shell = Shell::new();
    shell.write("in.csv", "-1\n0.3\n100\n");
    let line = "tarpit export -e 'state s = -0.5; s = s + x' -p q2.7 --signal in.csv -o a.npz -o a.h -o a.hex";
    let listed = shell.cells(line, &["name", "role", "format", "shape", "bits", "fraction_bits"]);
    assert_eq!(listed, ["s.start start q2.7 [] 10 7", "x input q2.7 [3] 10 7", "s expected q2.7 [3] 10 7"]);
    assert_eq!(npz::<i16>(&shell, "a.npz", "x"), (vec![3], vec![-128, 38, 511]));
    assert_eq!(npz::<i16>(&shell, "a.npz", "s.start"), (vec![], vec![-64]));
    assert_eq!(npz::<i16>(&shell, "a.npz", "s").1, [-192, -154, 357]);
    assert_eq!(npz::<i64>(&shell, "a.npz", "s.fraction_bits").1, [7]);
    assert_eq!(hex(&shell, "a.s.hex"), [1024 - 192, 1024 - 154, 357]);
    assert!(shell.read("a.h").contains("static const int16_t a_s[3] = {-192, -154, 357};"));
}

#[test]
fn a_word_gives_symbols_and_no_input_gives_constants() {
    let shell = Shell::new();
    shell.ok("tarpit export irnn-counter -p uint4 --word 'a^2 b' -o a.npz");
    assert_eq!(npz::<u8>(&shell, "a.npz", "x"), (vec![3], vec![0, 0, 1]));
    assert_eq!(npz::<u8>(&shell, "a.npz", "h"), (vec![3, 2], vec![1, 0, 2, 0, 2, 1]));
    assert_eq!(shell.cells("tarpit export irnn-counter -p fp16 -o a.npz", &["name"]), ["W", "U", "b", "h.start"]);
    assert_eq!(npz::<u16>(&shell, "a.npz", "W"), (vec![2, 2], vec![0x3c00, 0, 0, 0x3c00]));
}

#[test]
fn patterns_are_those_of_ml_dtypes() {
    let shell = Shell::new();
    for (name, nan, values) in ml_dtypes() {
        let (patterns, finite): (Vec<u64>, Vec<f64>) =
            (0..).zip(values.clone()).filter(|pair| pair.1.is_finite()).unzip();
        shell.write("in.csv", finite.iter().map(|value| format!("{value:e}\n")).join(""));
        shell.ok(&format!("tarpit export -e 'state s; s = x' -p fp64+x={name} --signal in.csv -o a.hex"));
        assert_eq!(hex(&shell, "a.x.hex"), patterns, "{name}");

        let line =
            |value: &str| format!("tarpit export -e 'state s; t = {value}; s = t' -p fp64+s={name} --word a -o a.hex");
        match nan {
            Some(nan) => {
                shell.ok(&line("0 / 0"));
                assert_eq!(hex(&shell, "a.s.hex"), [nan], "{name}");
            }
            None => shell.refused(&line("0 / 0"), &["`s` at step 1", "no code for nan"]),
        }
        if let Some(pattern) = values.iter().position(|value| *value == f64::NEG_INFINITY) {
            shell.ok(&line("-1 / 0"));
            assert_eq!(hex(&shell, "a.s.hex"), [pattern as u64], "{name}");
        }
    }
}

#[test]
fn elements_times_scales_are_the_values_of_the_run() {
    let shell = Shell::new();
    let floats = ml_dtypes();
    let decode = |name: &str, format: &str| -> Vec<f32> {
        let value = |code: u64| match format {
            "int8" => f32::from(code as i8),
            "fp32" => f32::from_bits(code as u32),
            "fp16" => half::f16::from_bits(code as u16).to_f32(),
            _ => floats.iter().find(|float| float.0 == format).unwrap().2[code as usize] as f32,
        };
        hex(&shell, &format!("a.{name}.hex")).into_iter().map(value).collect()
    };
    // Each group has so many elements of a row of 16.
    for (option, variable, element, scale, group) in [
        ("store=int8/row", "S", "int8", "fp32", 16),
        ("store=int8:sr/4/fp16", "S", "int8", "fp16", 4),
        ("S=e4m3fn/tensor", "S", "e4m3fn", "fp32", 256),
        ("store=mxfp4", "S", "e2m1fn", "e8m0", 16),
        ("store=nvfp4", "S", "e2m1fn", "e4m3fn", 16),
        ("k=int8/8", "k", "int8", "fp32", 8),
        ("u=mxfp8", "u", "e4m3fn", "e8m0", 16),
        ("y=int8/row", "y", "int8", "fp32", 16),
    ] {
        let flags = format!("deltanet -p fp32+{option} --signal noise:4");
        let formats = shell.cells(&format!("tarpit export {flags} --watch {variable} -o a.hex"), &["name", "format"]);
        assert!(formats.contains(&format!("{variable}.scale {scale}")), "{formats:?}");
        let scales = decode(&format!("{variable}.scale"), scale);
        let outer = if option.ends_with("nvfp4") { decode("S.tensor_scale", "fp32") } else { vec![1.0; 4] };
        let product = |(at, element): (usize, f32)| element * (scales[at / group] * outer[at / 256]);
        let products = decode(variable, element).into_iter().enumerate().map(product).collect_vec();
        let values = traced(&shell, &flags, variable).into_iter().map(|value| value as f32).collect_vec();
        assert_eq!(products, values, "{option}");
    }

    shell.write("net.toml", ELMAN).ok("tarpit export net.toml -p fp32+weights=int8/row+store=int8/row -o a.hex");
    assert_eq!(decode("W", "int8"), [69.0, -127.0, -59.0, 127.0, 127.0, 16.0]);
    assert_eq!(decode("W.scale", "fp32"), [1.3 / 127.0, 0.9 / 127.0, 2.6 / 127.0]);
    assert_eq!(decode("h.start", "int8"), [19.0, 7.0, 127.0]);
    shell.ok("tarpit export -e 'state s, t = 3; s = s + t' -p fp32+store=int8/row --word a^2 -o a.hex");
    assert_eq!((decode("t", "int8"), decode("t.scale", "fp32")), (vec![127.0; 2], vec![3.0 / 127.0; 2]));
}

#[test]
fn pinned_formats_and_joined_biases_are_exported() {
    let shell = Shell::new();
    shell.ok("tarpit import trained/anbn-lstm-0 --as hls4ml -o hls.toml");
    let flags = "hls.toml -p 'ap_fixed<16,6>' --word 'a^3 b^3'";
    let listed = shell.cells(&format!("tarpit export {flags} --watch h,ti -o a.npz"), &["name", "bits"]);
    for array in ["Wi 16", "bi 16", "Ui 16", "ti 18"] {
        assert!(listed.contains(&array.to_owned()), "{listed:?}");
    }
    let entries = npz::<i32>(&shell, "a.npz", "ti").1.into_iter().map(|code| f64::from(code) / 1024.0);
    assert_eq!(entries.collect_vec(), traced(&shell, flags, "ti"));
    shell.ok("tarpit export hls.toml -p 'ap_fixed<16,6>+weights.bi=int8/tensor' -o b.npz");
    assert_eq!(npz::<i16>(&shell, "a.npz", "Wi"), npz(&shell, "b.npz", "Wi"));
}

#[test]
fn any_names_and_numbers_make_a_clean_header() {
    let shell = Shell::new();
    let equations = "-e 'state α = -1e30; α = α - x # */ /* ??/'";
    for format in ["int64", "uint64", "fp64", "ap_fixed<8,12>"] {
        shell.ok(&format!("tarpit export {equations} -p '{format}' --signal noise:30 -o '2 é.h'"));
        shell.write("main.c", "#include \"2 é.h\"\nint main(void) { return sizeof model_2_u00e9_u03b1 == 0; }\n");
        shell.ok(&format!("{CC} main.c -o main && ./main"));
    }
    shell.refused("tarpit export -e 'state s, s_start; s = s_start' -p q7.8 --word a -o a.h", &["`a_s_start`"]);
    shell.refused("tarpit export -e 'state t; t = t + 1' -p q7.8 --word a -o int8.h", &["`int8_t`"]);
}

#[test]
fn no_header_clashes_with_those_of_c() {
    let headers = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign \
                   stdarg stdbool stddef stdint stdio stdlib string time wchar wctype";
    let includes = headers.split(' ').map(|header| format!("#include <{header}.h>\n")).join("");
    let shell = Shell::new();
    let text = shell.write("all.c", &includes).ok("cc -std=c11 -E -dD -P all.c");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').chain(["static_cast", "size_s"]);
    let is_name = |part: &str| part.starts_with(|c: char| c.is_ascii_alphabetic());
    let splits = words.unique().filter_map(|word| word.split_once('_')).filter(|(a, b)| is_name(a) && is_name(b));

    let mut refused = Vec::new();
    for (stem, variable) in splits {
        let equations = format!("state {variable}; {variable} = {variable} + 1");
        let done = shell.run(&format!("tarpit export -e '{equations}' -p q7.8 --word a -o {stem}.h"));
        if done.stderr.contains("has taken; rename the header") {
            refused.push(format!("{stem}_{variable}"));
        } else if done.status == Some(0) {
            shell.write("main.c", format!("{includes}#include \"{stem}.h\"\n")).ok("cc -std=c11 -fsyntax-only main.c");
        }
    }
    for name in ["size_t", "SIZE_MAX", "va_list", "static_assert", "static_cast"] {
        assert!(refused.contains(&name.to_owned()), "{name}");
    }
    assert!(shell.read("size.h").contains("size_s[1]"));
}

#[test]
fn what_is_refused_leaves_every_file_as_it_was() {
    let shell = Shell::new();
    shell.write("a.h", "old").ok("tarpit trace -e 'state s; s = s + 1' -p fp64 --word a^3 -o in.npz");
    for (flags, words) in [
        ("stack -p exact", &["`g.start`", "`exact`"][..]),
        ("stack -p fp16+y=mpfr20 --word '('", &["`y`", "`mpfr20`"]),
        ("stack -p q40.40", &["64 bits"]),
        ("stack -p fp16,bf16", &["one precision"]),
        ("stack -p fp16 -o a.csv", &["`a.csv`", "`.npz`"]),
        ("stack -p fp16 -o a.h", &["also reads or writes"]),
        ("stack -p fp16 -o none/a.hex", &["folder"]),
        ("stack -p fp16 --word ''", &["no steps"]),
        ("stack -p fp16 --watch g", &["`--watch`"]),
        ("deltanet -p fp16 --signal noise:2 --signal noise:3", &["`export`"]),
        ("stack -p fp16 --max 3", &["`--max`"]),
        ("-e 'state s; s = x' -p fp16 --signal in.npz -o in.npz", &["also reads or writes"]),
        ("-e 'state s = 2; s = s - 1; t = s / s' -p q7.8 --word a^3 --watch t", &["`t` at step 2"]),
        ("-e 'state s = 2; s = s * 1e30' -p fp32+store=int8/row --word a^3", &["`s` at step 2"]),
    ] {
        shell.refused(&format!("tarpit export {flags} -o a.h -o b.hex"), words);
        assert_eq!((shell.ok("ls -A"), shell.read("a.h")), ("a.h\nin.npz\n".into(), "old".into()), "{flags}");
    }
}

#[test]
fn a_trace_writes_arrays_of_doubles() {
    let shell = Shell::new();
    let flags = "deltanet -p fp64 --signal noise:3";
    assert_eq!(shell.ok(&format!("tarpit trace {flags} --watch S,decay -o a.npz")), "");
    assert_eq!(npz(&shell, "a.npz", "S"), (vec![3, 16, 16], traced(&shell, flags, "S")));
    assert_eq!(npz::<f64>(&shell, "a.npz", "decay").0, [3, 1]);

    let line = "tarpit trace -e 'state s; s = s + 0.1' --word a^2 -o a.npz -p";
    assert_eq!(shell.run(&format!("{line} q3.4,fp64")).stderr, "");
    assert_eq!(npz::<f64>(&shell, "a.npz", "s@q3.4").1, [0.125, 0.25]);
    assert!(shell.run(&format!("{line} exact")).stderr.contains("float64 cannot hold `s` at step 1"));
    assert_eq!(npz::<f64>(&shell, "a.npz", "s").1, [0.1, 0.2]);
}

#[test]
fn a_run_too_long_to_keep_is_refused() {
    for command in ["export", "trace"] {
        let line = format!("tarpit {command} lstm-counter -p fp16 --word 'a^10000000000' -o run.npz");
        Shell::new().refused(&line, &["limit of 2^32 numbers"]);
    }
}
