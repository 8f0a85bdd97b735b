//! Signals and lists of words, as people save them.

use itertools::Itertools;

use crate::shell::Shell;

const ECHO: &str = "tarpit trace -e 'state s; s = x' -p fp64 --watch x --signal";
const SAMPLES: [&str; 6] = ["0.5", "-1.25", "3", "0.0625", "-0.125", "12.5"];

fn samples(shell: &Shell, rest: &str) -> Vec<String> {
    shell.cells(&format!("{ECHO} {rest}"), &["value"])
}

fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn npy(descr: &str, is_fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

#[test]
fn every_way_to_save_a_csv_gives_the_same_samples() {
    let plain = "0.5,-1.25\n3,0.0625\n-0.125,12.5\n";
    let european = plain.replace(',', ";").replace('.', ",");
    let texts = [
        plain.to_owned(),
        format!("left,right\n{plain}"),
        format!("\u{feff}Take 2 of 3\n\nleft,right\n{plain}\n,\n").replace('\n', "\r\n"),
        format!("# left, right\n{}", plain.replace(',', ", ")).replace('\n', "\r"),
        format!("Aufnahme;\nlinks;rechts\n{european}"),
        format!("sep=;\n{european}"),
        european.replace(';', "\t"),
        european.replace(';', "  "),
        plain.replace(',', " ").replace('-', "\u{2212}"),
        "\"0,5\",\"-1,25\"\n\"3\",\"0,0625\"\n\n\"-0,125\",\"1,25E+01\"".to_owned(),
        ",left,right\n,0.5,-1.25,\n,3,0.0625,\n,-0.125,12.5,\n".to_owned(),
        "0,5\n-1,25\n3\n0,0625\n-0,125\n12,5\n".to_owned(),
    ];
    let shell = Shell::new();
    for text in texts {
        for bytes in [text.clone().into_bytes(), utf16(text.trim_start_matches('\u{feff}'))] {
            assert_eq!(samples(shell.write("s.csv", bytes), "s.csv"), SAMPLES, "{text}");
        }
    }
    assert_eq!(shell.cells(&format!("cat s.csv | {ECHO} - -p fp32"), &["value"]), [SAMPLES; 2].concat());
}

#[test]
fn a_decimal_is_rounded_once_to_the_format_of_x() {
    // Just above a tie of bf16, by less than a double can tell.
    let shell = Shell::new();
    shell.write("s.csv", "1.00390625000000000000001\n");
    let line = "tarpit trace -e 'state s; s = x' --signal s.csv --watch x -p bf16,fp64+x=bf16:rtz,exact";
    assert_eq!(
        shell.cells(line, &["exact"]),
        ["0x1.02p+0", "0x1p+0", "100390625000000000000001/100000000000000000000000"]
    );
}

#[test]
fn columns_are_chosen_by_name_or_number_and_kept_in_the_row() {
    let shell = Shell::new();
    shell.write("s.csv", "time,left mic,right\n12:00,0.1,0.2\n12:01,0.3,0.4\n");
    assert_eq!(samples(&shell, "s.csv --columns 'right,left mic'"), ["0.2", "0.1", "0.4", "0.3"]);
    assert_eq!(samples(&shell, "s.csv --columns 3 --repeat --max 3"), ["0.2", "0.4", "0.2"]);
    let sweep =
        "tarpit sweep -e 'state s; s = s + sum(x)' -p bf16 --signal s.csv --columns 'left mic,3' --repeat --max 999";
    let rows =
        shell.cells(&format!("{sweep} -o a.csv && tarpit check a.csv && cat a.csv"), &["task", "options", "status"]);
    assert_eq!(rows, ["signal:s.csv max=999 tolerance=1%recent watch=s repeat columns=2,3 fails"]);
    shell.refused(&format!("{ECHO} s.csv"), &["s.csv:2, column 1", "`12:00` is not a number"]);
    shell.refused(&format!("{ECHO} s.csv --columns rigth"), &["did you mean `right`?"]);
    shell.refused(&format!("{ECHO} s.csv --columns 0"), &["counted from 1"]);
}

#[test]
fn npy_is_read_in_either_order() {
    let (shell, numbers) = (Shell::new(), SAMPLES.map(|sample| sample.parse::<f32>().unwrap()));
    let by_column = [0, 2, 4, 1, 3, 5].map(|at| f64::from(numbers[at]));
    for file in [
        npy("<f4", false, "3, 2", numbers.into_iter().flat_map(f32::to_le_bytes)),
        npy("<f4", false, "1, 3, 2", numbers.into_iter().flat_map(f32::to_le_bytes)),
        npy(">f8", true, "3, 2", by_column.into_iter().flat_map(f64::to_be_bytes)),
    ] {
        assert_eq!(samples(shell.write("s", file), "s"), SAMPLES);
    }
    // Longer than a block, and than what is kept in memory.
    shell.write("s", npy("<i4", true, "70000, 2", (0..140_000i32).flat_map(i32::to_le_bytes)));
    let want = (0..70_000).chain(0..2).flat_map(|at| [at, at + 70_000]).map(|sample| sample.to_string());
    assert!(samples(&shell, "s --repeat --max 70002").into_iter().eq(want));
}

#[test]
fn bare_equations_refuse_a_signal_that_may_be_transposed() {
    let shell = Shell::new();
    shell.ok("cp \"$ROOT/tests/cases/files/one-row.npy\" s");
    shell.refused(&format!("{ECHO} s"), &["shape [1, 6]", "1 step of 6 inputs", "--columns 1..6"]);
    shell.refused("tarpit sweep -e 'state s; s = s + x' -p fp16 --signal s", &["shape [1, 6]"]);
    let steps = shell.cells(&format!("{ECHO} s --columns 1..6"), &["step", "value"]);
    assert_eq!(steps, ["1 0.5", "1 -0.25", "1 0.1", "1 -0.9", "1 0.001", "1 0.75"]);

    // A model that says how many inputs it has leaves no doubt.
    shell
        .write("six.toml", "inputs = 6\nequations = 'state s; s = sum(x)'")
        .ok("tarpit sweep six.toml -p fp32 --signal s");
    shell.write("one.toml", "inputs = 1\nequations = 'state s; s = x'");
    shell.refused("tarpit sweep one.toml -p fp32 --signal s", &["transposing"]);

    shell.write("s", npy("|u1", false, "2, 500", [0; 1000])).refused(&format!("{ECHO} s"), &["shape [2, 500]"]);
    shell.write("s", npy("|u1", false, "20, 50, 1", [0; 1000])).refused(&format!("{ECHO} s"), &["20 recordings"]);
    shell.write("s", "0.5,0.25,3\n").refused(&format!("{ECHO} s"), &["shape [1, 3]"]);
    assert_eq!(samples(shell.write("s", "left,right\n0.5,0.25\n"), "s"), ["0.5", "0.25"]);
}

/// Each text is what `to_csv` of pandas writes.
#[test]
fn nothing_from_pandas_is_misread_in_silence() {
    let shell = Shell::new();
    let refused: [(&str, &[&str]); 16] = [
        ("0\n0.5\n-0.25\n", &["s:1", "pandas"]),
        ("0\n1e-05\n2e-05\n", &["s:1", "pandas"]),
        ("x\n0.5\n\"\"\n-0.25\n", &["s:3", "NaN"]),
        ("x\r\n0.5\r\n\"\"\r\n", &["s:3", "NaN"]),
        ("x\n\"\"\n0.5\n", &["s:2", "NaN"]),
        ("\"\"\n0.5\n", &["s:1", "NaN"]),
        ("0\n5\n3\n", &["s:1", "`0.0`"]),
        ("1\n0.5\n2.0\n", &["s:1", "`1.0`"]),
        ("2,1\n0.5,2.0\n", &["s:1", "`2.0`"]),
        ("a,b\n1.5,2.0\n,\n3.0,4.0\n", &["s:3", "NaN"]),
        ("a,b\n,\n3.0,4.0\n", &["s:2", "NaN"]),
        ("0,0.5\n1,2.5\n2,3.0\n", &["index", "--columns 2..2", "--columns 1..2"]),
        (",x\n7,0.5\n3,2.5\n", &["index", "--columns 2..2"]),
        (",Results\n1.5,0.5\n3,2.5\n", &["index", "--columns 1..2"]),
        ("index,x\n0,0.5\n1,2.5\n2,3.0\n", &["index", "--columns 2..2"]),
        ("time,0,1\n0.1,0.5,2.5\n", &["s:1", "`# `"]),
    ];
    for (text, words) in refused {
        shell.write("s", text).refused(&format!("{ECHO} s"), words);
    }
    let read: [(&str, &str, &[&str]); 13] = [
        (",x\n0,0.5\n1,2.5\n", "", &["0.5", "2.5"]),
        ("\"\",\"x\"\n\"1\",0.5\n\"2\",2.5\n", "", &["0.5", "2.5"]),
        (",x\n2024-01-01,0.5\n2024-01-02,2.5\n", "", &["0.5", "2.5"]),
        (",,x\na,0,0.5\na,1,2.5\n", "", &["0.5", "2.5"]),
        (",Unnamed: 0,x\n0,0,0.5\n1,1,2.5\n", "", &["0.5", "2.5"]),
        (",0\n0,0.5\n1,2.5\n", "", &["0.5", "2.5"]),
        (",0\n7,0.5\n8,2.5\n", "--columns 2", &["0.5", "2.5"]),
        (",x\n7,0.5\n3,2.5\n", "--columns 1..2", &["7", "0.5", "3", "2.5"]),
        ("0,0.5\n1,2.5\n2,3.0\n", "--columns 2..2", &["0.5", "2.5", "3"]),
        ("# time,0,1\n0.1,0.5,2.5\n", "--columns 2..3", &["0.5", "2.5"]),
        ("1\n0.5\n0\n", "", &["1", "0.5", "0"]),
        ("0.0\n5\n", "", &["0", "5"]),
        ("x\n0\n0.5\n", "", &["0", "0.5"]),
    ];
    for (text, flags, want) in read {
        assert_eq!(samples(shell.write("s", text), &format!("s {flags}")), want, "{text}");
        assert_eq!(shell.run(&format!("{ECHO} s {flags}")).stderr, "", "{text}");
    }
}

#[test]
fn a_name_in_a_header_may_start_with_a_digit() {
    let shell = Shell::new();
    for header in ["100Hz,200Hz", "time,100Hz", "1.5 kHz,2nd mic", "Bands\n5V,3-axis\ndB,dB"] {
        let text = format!("{header}\n0.5,-1.25\n3,0.0625\n-0.125,12.5\n");
        assert_eq!(samples(shell.write("s", text), "s"), SAMPLES, "{header}");
    }
    assert_eq!(samples(shell.write("s", "100Hz\n0.5\n2\n"), "s --columns 100Hz"), ["0.5", "2"]);
    shell.write("s", "1mV\n2mV\n3\n").refused(&format!("{ECHO} s"), &["s:1", "units"]);
}

#[test]
fn columns_go_by_a_header_that_names_the_inputs() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { k = 'K', v = 1 }\nsizes = { K = 2 }\nequations = 'state s; s = concat(k, v)'");
    let trace = "tarpit trace m.toml -p fp64 --signal s";
    for (text, flags) in [
        ("k0,k1,v\n1,2,3\n", ""),
        ("v,k_1,k_0\n3,2,1\n", ""),
        ("V,K[9],K[10]\n3,1,2\n", ""),
        (",time,k,v,k.1\n0,12:00,1,3,2\n", ""),
        ("k1,k2,value\n1,2,3\n", ""),
        ("a,b,c\n1,2,3\n", ""),
        ("v,k0,k1,k2\n3,1,2,4\n", "--columns 1..3"),
        ("value,k0,k1\n3,1,2\n", "--columns k0,k1,value"),
    ] {
        let values = shell.write("s", text).cells(&format!("{trace} {flags}"), &["value"]);
        assert_eq!(values[3..], ["1", "2", "3"], "{text}");
    }
    shell.refused(trace, &["not `v`", "--columns"]);
    assert_eq!(shell.write("s", "v,k\n2,1\n").cells(trace, &["value"])[2..], ["1", "2"]);

    shell.write("clips/a.csv", "k,v\n0.1,0.3\n").write("clips/b.csv", "v,k\n0.3,0.1\n");
    shell.ok("tarpit sweep m.toml -p bf16 --signal clips -o rows.csv && tarpit check rows.csv");
    shell.refused("tarpit sweep -e 'state s; s = x' -p bf16 --signal clips", &["another order"]);
    shell.write("s", "x,y,z\n1.5,2,3\n").refused("tarpit trace kalman -p fp32 --signal s", &["`z`", "--columns"]);
    assert_eq!(shell.rows("tarpit trace kalman -p fp32 --signal s --watch y --columns 1..3").len(), 6);
}

#[test]
fn labels_may_have_a_file_of_their_own() {
    let shell = Shell::new();
    let sweep = "tarpit sweep signed-parity -p fp32 --words 'data/my words'";
    let each = |flags: &str| shell.cells(&format!("{sweep} {flags} --each"), &["n", "words", "correct"]);
    for words in ["0 1 1 0\n1 0 1\n0 0 1 0\n1 1\n", "0110\n101\n", "0,1\n1,1\n"] {
        shell.write("data/my words", words).refused(sweep, &["label", "`--labels`"]);
    }
    for labelled in ["word label\n0 1 1 0\n1 1 1\n", "0 1 1,0\n1 1,1\n", "011 0\n11 1\n"] {
        let rows = shell.write("data/my words", labelled).cells(&format!("{sweep} --each"), &["n", "words"]);
        assert_eq!(rows, ["2 1", "3 1"], "{labelled}");
    }
    for (words, labels) in [
        ("0 1 1 0\n\n0 0 1 0\n1 1\n", "1\n1\n0\n0\n"),
        ("word\r\n0110\r\n\"\"\r\n0^2 1 0\r\n1\t1\r\n\r\n", "label\r\nTrue\r\nTrue\r\nFalse\r\nFalse"),
    ] {
        shell.write("data/my words", utf16(words)).write("data/labels", labels);
        assert_eq!(each("--labels data/labels"), ["0 1 1", "2 1 0", "4 2 2"], "{words}");
    }

    let sweep = format!("{sweep} --labels data/labels");
    shell.ok(&format!("{sweep} -o rows.csv && cd data && tarpit check ../rows.csv"));
    assert_eq!(shell.ok(&format!("{sweep} --resume rows.csv --timeout 1e-9")), shell.read("rows.csv"));
    shell.refused(&format!("{sweep} -o data/labels"), &["also reads"]);
    shell.run("tarpit train --cell gru --words 'data/my words' --labels data/labels --updates 1 -o data/net.toml");
    let tasks = shell.cells("tarpit sweep data/net.toml -p fp32 --criterion drift", &["task"]);
    assert_eq!(tasks, ["words:data/./my words labels:data/./labels"]);

    shell.write("data/my words", "0 1\n1 1\n").write("data/labels", "0\n0\n");
    assert!(shell.run("tarpit check rows.csv").stderr.contains("changed"));
    for (labels, word) in [("1\n", "line 2 of `data/my words`"), ("1\n0\n1\n", "line 3"), ("1\n2\n", "labels:2")] {
        shell.write("data/labels", labels).refused(&sweep, &[word]);
    }
    shell.refused("tarpit sweep signed-parity -p fp32 --labels data/labels", &["`--words`"]);
}

#[test]
fn an_output_is_not_written_under_the_name_of_another_format() {
    let shell = Shell::new();
    let train = "tarpit train --cell lstm --task anbn -o net.toml --log";
    for command in [
        "tarpit trace -e 'state s; s = x' -p fp16 --signal noise:3 -o",
        "tarpit sweep lstm-counter -p e5m2 -o",
        "tarpit sweep lstm-counter -p e5m2 --max 3 --each -o",
        "tarpit explain lstm-counter -p e5m2 -o",
        "tarpit minimize lstm-counter --holds-to 3 -o",
        "tarpit calc 1 -p fp16 -o",
        train,
    ] {
        for name in ["out.flac", "out.NPY", "out.xlsx", "out.json", "out.svg", "out.csv.gz"] {
            shell.refused(&format!("{command} {name}"), &[name, "is CSV", "`out.csv`"]);
        }
    }
    shell.refused("tarpit sweep lstm-counter -p e5m2 -o out.wav", &["is CSV", "`out.csv`"]);
    shell.refused("tarpit sweep lstm-counter -p e5m2 --plot out.png", &["is SVG", "`out.svg`"]);
    shell.refused("tarpit compile anbn --cell lstm -o out.onnx", &["is TOML", "`out.toml`"]);
    assert_eq!(shell.ok("ls -A"), "");
    for name in ["out.CSV", "out.txt", "out", "gain-0.5"] {
        assert_eq!(shell.cells(&format!("tarpit calc 1 -p fp16 -o {name} && cat {name}"), &["value"]), ["1"]);
    }
}

#[test]
fn a_bad_or_ambiguous_signal_is_refused_by_its_cause() {
    let shell = Shell::new();
    let cases: [(Vec<u8>, &[&str]); 14] = [
        ("a,b\n#DIV/0!,1\n2,3\n".into(), &["s:2", "finite"]),
        ("a\nabout 1.5\n2\n".into(), &["s:2", "not a number"]),
        ("x\r\n1\r\n\r\nNaN\r\n".into(), &["s:4", "finite"]),
        ("nan\n1\n".into(), &["s:1", "finite"]),
        ("1.5x\n2\n".into(), &["s:1", "not a number"]),
        ("1,2\n3,4\n5\n7,8\n".into(), &["s:3", "1 cell"]),
        ("1;;3\n4;5;6\n".into(), &["s:1, column 2", "empty"]),
        ("1.234;2,5\n".into(), &["thousands"]),
        ("\"1,234\"\n\"12\"\n".into(), &["s:1", "thousands"]),
        ("0,1\n0.5,0.25\n".into(), &["pandas"]),
        ("left,right\n".into(), &["no rows"]),
        (npy("<f4", false, "1000000000000,", [0; 8]), &["cut short"]),
        (npy("<V2", false, "4,", [0; 8]), &["ml_dtypes"]),
        (npy("<f4", false, "2,", [1.0, f32::NAN].into_iter().flat_map(f32::to_le_bytes)), &["step 2", "finite"]),
    ];
    for (bytes, words) in cases {
        shell.write("s", bytes).refused(&format!("{ECHO} s"), words);
    }
    shell.write("s", "1,5\n2,5\n3,5\n").refused("tarpit sweep stack -p fp32 --signal s", &["2 columns", "4 inputs"]);
    shell
        .write("one.toml", "inputs = 1\nequations = 'state s; s = x'")
        .refused("tarpit sweep one.toml -p fp32 --signal s", &["sep=;"]);
    shell.refused("tarpit sweep one.toml -p fp32 --signal noise:9 --criterion collapse", &["on a signal"]);
}

#[test]
fn a_signal_of_ones_fares_as_the_word_does_in_every_engine() {
    let shell = Shell::new();
    shell.write("s", "1\n");
    let line = "tarpit sweep -e 'state s; s = s + 0.1 * x' -p bf16,q3.4,fp32,bf16:sr,q3.4:wrap+s=e4m3fn --max 700";
    let columns = ["first_failure", "holds_to", "cause", "max_error", "rms_error", "detail"];
    let want = shell.cells(line, &columns);
    for engine in ["auto", "reference"] {
        assert_eq!(shell.cells(&format!("{line} --signal s --repeat --engine {engine}"), &columns), want);
    }
    let each = |rest: &str| shell.cells(&format!("{line} --each {rest}"), &["n", "correct", "error"]);
    assert_eq!(each("--signal s --repeat"), each(""));
}

#[test]
fn noise_is_uniform_and_follows_the_seed() {
    let shell = Shell::new();
    let noise = |seed: u8| {
        samples(&shell, &format!("noise:2000 --seed {seed}")).iter().map(|x| x.parse::<f64>().unwrap()).collect_vec()
    };
    let quarters = noise(0).into_iter().map(|x| (2.0 * x + 2.0).floor() as i32).counts();
    assert!(quarters.len() == 4 && (0..4).all(|quarter| quarters[&quarter].abs_diff(500) < 70), "{quarters:?}");
    assert!(noise(0) == noise(0) && noise(0) != noise(1));
    let rows =
        shell.cells("tarpit sweep -e 'state s; s = x' -p fp32 --signal noise:50 --max 99", &["status", "holds_to"]);
    assert_eq!(rows, ["holds 50"]);
}

#[test]
fn every_way_to_save_words_gives_the_same_rows() {
    let shell = Shell::new();
    for text in [
        "a^9 b^9,1\naabb,1\nabb,0\n,1\nabab,0\nb a,0\n",
        "Test set\r\n\r\nword;label\r\n\"a^9 b^9\";1\r\naabb;1\r\nabb;0\r\n<empty>;1\r\nabab;0\r\nba;0\r\n;\r\n",
        "a^9 b^9\tTRUE\na a b b\tTRUE\nabb\tFALSE\n\tTRUE\nabab\tFALSE\nba\tFALSE\n",
        "a^9 b^9 1\naabb 1\nabb 0\n<empty> 1\nabab 0\nba 0\n",
        "id,label,word\n1,1,a^9 b^9\n2,1,aabb\n3,0,abb\n4,1,\n5,0,abab\n6,0,ba\n",
    ] {
        let line = "tarpit sweep lstm-counter -p e5m2 --words w.csv";
        let each = shell.write("w.csv", utf16(text)).cells(&format!("{line} --each"), &["n", "words", "correct"]);
        assert_eq!(each, ["0 1 1", "2 1 0", "3 1 1", "4 2 1", "18 1 0"], "{text}");
        let row = |rest: &str| {
            shell.cells(
                &format!("{line} {rest} -o a.csv && tarpit check a.csv && cat a.csv"),
                &["holds_to", "witness", "cause"],
            )
        };
        assert_eq!([row(""), row("--criterion accept")], [["1 b a model"], ["17 a^9 b^9 rounding"]]);
    }
    shell
        .write("w.csv", "ab,1\nabc,0\n")
        .refused("tarpit sweep lstm-counter -p fp16 --words w.csv", &["w.csv:2", "symbol `c`"]);
    shell
        .write("w.csv", "ab,ture\nabb,0\n")
        .refused("tarpit sweep lstm-counter -p fp16 --words w.csv", &["w.csv:1", "`ture`"]);
}

#[test]
fn results_survive_a_spreadsheet_unless_it_rounds_a_size() {
    let shell = Shell::new();
    let csv = shell.ok("tarpit sweep lstm-counter -p fp32,fp64");
    let saved =
        format!("Pinned\n\n{}", csv.replace(',', ";").replace(";16777217;", ";16.777.217;")).replace('\n', "\r\n");
    shell.write("a.csv", utf16(&saved)).ok("tarpit check a.csv");
    for rounded in ["9.0072E+15", "9007199254740990"] {
        let cells = format!(",{rounded},");
        shell.write("a.csv", csv.replace(",9007199254740993,", &cells).replace(",9007199254740992,", &cells));
        shell.refused("tarpit check a.csv", &["a.csv:3", "spreadsheet"]);
    }
}

#[test]
fn an_empty_first_or_last_column_is_not_lost_in_silence() {
    let shell = Shell::new();
    for (text, place) in
        [("a,b,c\n,0.5,1.5\n,2.5,3.5\n", "s:2, column 1"), ("b,c,d\n0.5,1.5,\n2.5,3.5,\n", "s:2, column 3")]
    {
        shell.write("s", text).refused(&format!("{ECHO} s"), &[place, "empty", "--columns"]);
        assert_eq!(samples(&shell, "s --columns b,c"), ["0.5", "1.5", "2.5", "3.5"]);
    }
    for (text, word) in [(",0.5,1.5\n,2.5,3.5\n", "the first column"), ("0.5,1.5,\n2.5,3.5,\n", "the last column")] {
        shell.write("s", text).refused(&format!("{ECHO} s"), &[word, "--columns 1..2"]);
        assert_eq!(samples(&shell, "s --columns 1..2"), ["0.5", "1.5", "2.5", "3.5"]);
    }
    assert_eq!(samples(shell.write("s", ",b,c,\n,0.5,1.5,\n,2.5,3.5,\n"), "s"), ["0.5", "1.5", "2.5", "3.5"]);
}
