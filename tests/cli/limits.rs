//! Input that is bad or too large is refused before the work starts, within a small cap on memory.

use crate::shell::Shell;

/// The files that the commands below read.
const FILES: &str = r#"
model() { printf "alphabet = ['a']\ntask = 'a^n'\n$2" > "$1"; }
model deep.toml "equations = 'state s; s = $(printf '(%.0s' $(seq 100000))s'"
model nested.toml "equations = 'state s'\nweights.W = $(printf '[%.0s' $(seq 100000))"
model power.toml "equations = 'state s; s = w'\nweights.w = '(10**999999)**999999'"
model heavy.toml "equations = 'state s; s = W @ x'\nweights = 'heavy.safetensors'"
printf '\130\0\0\0\0\0\0\0%-88s' '{"W":{"dtype":"F32","shape":[20000,20000],"data_offsets":[0,1600000000]}}' > heavy.safetensors
row="[$(printf '1,%.0s' $(seq 200))],"
model reused.toml "equations = 'state s$(printf '; s = W @ s%.0s' $(seq 2600))'\nweights.W = [$(printf "$row%.0s" $(seq 200))]"
printf "inputs = 100000000\nequations = 'state s; s = x'" > wide.toml
dd if=/dev/null of=huge.toml bs=1048576 seek=3000 2>/dev/null
printf '\223NUMPY\1\0\106\0%-69s\n' "{'descr': '<f8', 'fortran_order': False, 'shape': (9000000000,), }" > long.npy
printf '1\nnan\n' > nan.csv
printf '1,2\n' > two.csv
printf 'a^999999999999999999 b^999999999999999999,1\n' > long.csv
head -c 900 $ROOT/tests/imports/pytorch/gru.pt > cut.pt
head -c 900 $ROOT/tests/imports/pytorch/gru.onnx > cut.onnx
"#;

const REFUSED: [(&str, &str); 27] = [
    ("sweep reused.toml -p fp16", "limit of 10^8 weights"),
    ("sweep stack -p q1000.1000", "1024"),
    ("sweep stack -p mpfr100001", "100000"),
    ("sweep stack -p e21m3", "20"),
    ("sweep stack -p 'e{2..20}m{1..1000}:{rne,rtz,rup,rdn,rna,sr}'", "limit of 100000 rows"),
    ("sweep stack -p 'mpfr{2..999999999}'", "limit of 100000 rows"),
    ("sweep stack -p fp16 --seed 0..99999999999", "limit of 100000 rows"),
    ("sweep lstm-counter -p fp16 --set gain=0..1..1e-15", "limit of 100000 rows"),
    ("sweep lstm-counter -p 'mpfr{2..1000}' --set gain=1..1000", "limit of 100000 rows"),
    ("calc 1e1000001 -p exact", "exponent is past the limit"),
    ("sweep power.toml -p fp16", "limit of 2^24 bits"),
    ("sweep deep.toml -p fp16", "limit of 256 levels"),
    ("sweep nested.toml -p fp16", "bad TOML"),
    ("sweep heavy.toml -p fp16", "limit of 10^8 weights"),
    ("sweep wide.toml -p fp16 --signal noise:9", "limit of 2^24 numbers"),
    ("sweep huge.toml -p fp16", "limit of 256 MiB"),
    ("check huge.toml", "limit of 256 MiB"),
    ("sweep lstm-counter -p fp16 --task 'a^(9999999999999999999n)'", "limit of 10^18"),
    ("sweep lstm-counter -p fp16 --min 1e30", "10^18"),
    ("sweep lstm-counter -p fp16 --words long.csv", "limit of 10^18"),
    ("sweep mingru-average -p fp16 --signal long.npy", "cut short"),
    ("sweep mingru-average -p fp16 --signal nan.csv", "nan.csv:2"),
    ("sweep mingru-average -p fp16 --signal two.csv", "2 columns"),
    ("sweep mingru-average -p fp16 --signal huge.toml", "huge.toml"),
    ("import cut.pt -o a.toml", "cut.pt"),
    ("import cut.onnx -o a.toml", "cut.onnx"),
    ("train --cell lstm --task anbn --hidden 60000 -o a.toml", "limit"),
];

#[test]
fn each_is_refused_by_its_cause() {
    let shell = Shell::new();
    shell.ok(FILES);
    for (arguments, cause) in REFUSED {
        // Not every system lets a shell set this cap.
        shell.refused(&format!("ulimit -v 1000000 2>/dev/null; tarpit {arguments}"), &[cause]);
    }
}

#[test]
fn a_search_that_outgrows_its_memory_is_a_stopped_row() {
    let shell = Shell::new();
    shell.ok("tarpit compile palindrome --cell satlin -o stack.toml");
    for arguments in [
        "stack.toml -p fp64 --memory 2M",
        "-e 'state s; s = s + 1' -p fp64 --criterion collapse --engine reference --memory 1M",
        "-e 'state s = 3; s = s * s' -p exact --criterion collapse",
    ] {
        assert_eq!(
            shell.cells(&format!("tarpit sweep {arguments} --timeout 0"), &["status", "cause"]),
            ["stopped memory"]
        );
    }
}

#[test]
fn every_engine_stops_when_its_time_is_up() {
    for engine in ["auto", "exhaustive", "reference"] {
        let line = format!(
            "tarpit sweep $ROOT/benches/lstm10.toml -p fp32,mpfr300 --min 1e12 --timeout 0.1 --engine {engine}"
        );
        assert_eq!(Shell::new().cells(&line, &["status", "cause"]), ["stopped timeout"; 2]);
    }
}

#[test]
fn what_is_too_large_to_compute_is_refused_and_never_nan() {
    let shell = Shell::new();
    for (expression, precision) in [
        ("sin(2**65536)", "mpfr64"),
        ("cos(-1e30000)", "mpfr256"),
        ("sin(2**65536)", "mpfr20"),
        ("sin(2**65536)", "e20m10"),
        ("sin(2**65536)", "e20m60:rtz"),
        ("exp(1e9)", "int32:wrap"),
        ("3**1e9", "int64:wrap"),
        ("3**1e9", "exact"),
    ] {
        let model = format!("-e 'state s[3]; s = s + {expression}'");
        for engine in ["auto", "reference"] {
            let flags = format!("-p {precision} --engine {engine}");
            shell.refused(&format!("tarpit calc '{expression}' {flags}"), &["too large to compute"]);
            for input in ["--word a", "--signal noise:3"] {
                shell.refused(&format!("tarpit trace {model} {input} {flags} -o a.npz"), &["too large to compute"]);
            }
            assert_eq!(shell.cells(&format!("tarpit sweep {model} {flags} --max 3"), &["status"]), ["stopped"]);
        }
    }
    let export = "tarpit export -e 'state s; s = sin(2**65536)' -p mpfr64+store=fp16 --word a -o a.npz";
    shell.refused(export, &["too large to compute"]);
    assert_eq!(shell.cells("tarpit calc 'cos(2**65535)' -p mpfr64", &["exact"]), ["0x1.12e1a84ca95b535ep-1"]);
}
