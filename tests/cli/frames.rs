//! Frames, spectra, generated signals, and sound as the output of a trace.

use itertools::Itertools;

use crate::shell::{Shell, npy, parse_csv, source};

const ECHO: &str = "tarpit trace -e 'state s; s = x' -p fp64";
const LEAK: &str = "tarpit sweep -e 'state s; s = 0.9 * s + x' -p bf16,fp32";

fn with_clip() -> Shell {
    let shell = Shell::new();
    shell.ok("cp $ROOT/tests/audio/stft/clip.wav $ROOT/tests/audio/pcm24-stereo.flac .");
    shell
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

/// The inputs of every step.
fn inputs(shell: &Shell, signal: &str) -> Vec<f64> {
    numbers(&shell.cells(&format!("{ECHO} --watch x --signal {signal}"), &["value"]).join(" "))
}

fn rate(shell: &Shell, wav: &str) -> u32 {
    u32::from_le_bytes(std::fs::read(shell.path(wav)).unwrap()[24..28].try_into().unwrap())
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert!(!want.is_empty() && got.len() == want.len(), "{got:?}\n{want:?}");
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?}\n{want:?}");
}

#[test]
fn spectra_and_their_sound_are_those_of_torch() {
    let (shell, cases) = (with_clip(), parse_csv(&source("tests/audio/stft/expected.csv")));
    assert!(cases.len() >= 5);
    for case in cases {
        let signal = format!("clip.wav --frame {} --hop {} --window {}", case["frame"], case["hop"], case["window"]);
        for spectrum in ["complex", "magnitude"] {
            assert_close(&inputs(&shell, &format!("{signal} --spectrum {spectrum}")), &numbers(&case[spectrum]), 1e-13);
        }
        let bend = format!(
            "tarpit trace -e 'state s; s = x * abs(x) + 0.25' -p fp64 --signal {signal} --spectrum complex -o y.wav"
        );
        if case["sound"].is_empty() {
            shell.refused(&bend, &["no inverse", "--hop"]);
            continue;
        }
        shell.ok(&bend);
        let (sound, half) = (inputs(&shell, "y.wav"), case["frame"].parse::<usize>().unwrap() / 2);
        assert_close(&sound[half..sound.len() - half], &numbers(&case["sound"]), 1e-6);
        assert_eq!(rate(&shell, "y.wav"), 16_000);
    }
}

#[test]
fn a_plain_frame_is_its_samples() {
    let shell = Shell::new();
    shell.write("a.csv", "left,right\n1,0\n2,0\n3,0\n4,0\n5,0\n6,0\n7,0\n");
    for (flags, want) in [
        ("--frame 3", "1 2 3 4 5 6"),
        ("--frame 3 --hop 2", "1 2 3 3 4 5 5 6 7"),
        ("--frame 2 --hop 4", "1 2 5 6"),
        ("--frame 3 --repeat --max 3", "1 2 3 4 5 6 1 2 3"),
        ("--frame 2 --window hann", "0 2 0 4 0 6"),
    ] {
        assert_eq!(inputs(&shell, &format!("a.csv --columns left {flags}")), numbers(want), "{flags}");
    }
    assert_eq!(inputs(&shell, "noise:12 --frame 4 --seed 3"), inputs(&shell, "noise:12:3"));
}

#[test]
fn a_row_records_its_frames() {
    let shell = with_clip();
    shell.ok("cp pcm24-stereo.flac b.flac");
    let sweep = format!("{LEAK} --signal b.flac --columns 2 --frame 4 --hop 2 --spectrum complex");
    shell.ok(&format!("{sweep} -o hann.csv; {sweep} --window none -o none.csv"));
    let [hann, none] = ["hann.csv", "none.csv"].map(|file| parse_csv(&shell.read(file)).remove(0));
    assert!(hann["options"].ends_with("columns=2 frame=4 hop=2 spectrum=complex window=hann"), "{hann:?}");
    assert_ne!(hann["digest"], none["digest"]);
    let done = shell.run("(cat hann.csv; tail -n 2 none.csv) > both.csv; tarpit check both.csv");
    assert_eq!(done.stderr.trim(), "4 rows checked: nothing moved");
    assert_eq!(shell.ok(&format!("{sweep} --resume hann.csv")), shell.read("hann.csv"));
    shell.refused(&format!("{sweep} --window none --resume hann.csv -o hann.csv"), &["no such row"]);
}

#[test]
fn every_command_takes_frames() {
    let shell = with_clip();
    shell.write("m.toml", "inputs = 5\nequations = 'state s; s = 0.5 * s + x'\n");
    let signal = "m.toml --signal clip.wav --frame 8 --hop 8 --spectrum magnitude";
    assert!(shell.ok(&format!("tarpit explain {signal} -p fp32")).contains("8, the end of the signal"));
    assert_eq!(shell.cells(&format!("tarpit minimize {signal} --among fp16"), &["holds_to"]), ["8"]);
    assert!(
        shell.cells(&format!("tarpit export {signal} -p fp16 -o m.npz"), &["shape"]).iter().any(|s| s.contains('8'))
    );
    shell.write("zeros.npy", npy(&[8, 5], false, [0.0; 40]));
    for (against, status) in [("m.toml", "holds"), ("zeros.npy", "fails")] {
        assert_eq!(shell.cells(&format!("tarpit sweep {signal} -p fp32 --against {against}"), &["status"]), [status]);
    }
    shell.refused(&format!("tarpit sweep {signal} -p fp32 --against clip.wav"), &["a row for each frame"]);
    shell.refused("tarpit sweep m.toml -p fp32 --signal clip.wav", &["--frame"]);
    shell.refused("tarpit sweep m.toml -p fp32 --signal clip.wav --frame 8", &["8 numbers", "5 inputs", "--spectrum"]);
}

#[test]
fn flags_that_make_no_sense_are_refused() {
    let shell = with_clip();
    for (flags, words) in [
        ("--frame 8 --max 5", "--signal"),
        ("--signal clip.wav --hop 8", "--frame"),
        ("--signal clip.wav --window hann", "--frame"),
        ("--signal clip.wav --frame 8 --spectrum complex", "--hop"),
        ("--signal clip.wav --frame 0", "from 1"),
        ("--signal clip.wav --frame 8 --hop 0", "at least 1"),
        ("--signal clip.wav --frame 65", "64 samples"),
        ("--signal pcm24-stereo.flac --frame 4", "--columns 1"),
        ("--signal sine:100", "cycles per step"),
        ("--signal sine:100:440", "sample rate"),
        ("--signal step:100:2", "step:1000"),
        ("--signal impulse:0", "number of steps"),
    ] {
        shell.refused(&format!("{LEAK} {flags}"), &[words]);
    }
    shell.refused(&format!("{ECHO} --word a --frame 4"), &["--word", "--frame"]);
    for (flags, words) in [
        ("-p fp16", "one precision"),
        ("--watch x,s", "one variable"),
        ("--frame 8 --hop 4", "a hop of 4"),
        ("--frame 6 --hop 4 --spectrum magnitude", "no phase"),
        ("--repeat --max 1e10", "2 GB"),
    ] {
        shell.refused(&format!("{ECHO} --signal clip.wav {flags} -o y.wav"), &[words]);
    }
    assert!(!shell.path("y.wav").exists());
    shell.refused(&format!("{ECHO} --signal clip.wav -o clip.wav"), &["also reads"]);
}

#[test]
fn a_trace_is_written_as_sound() {
    let shell = with_clip();
    for (signal, flags) in [("clip.wav", ""), ("clip.wav", "--frame 8"), ("pcm24-stereo.flac", "")] {
        shell.ok(&format!("{ECHO} --signal {signal} {flags} -o y.wav"));
        assert_eq!(inputs(&shell, "y.wav"), inputs(&shell, signal));
        assert_eq!(shell.cells(&format!("{LEAK} --signal y.wav --signal {signal}"), &["seed"]).len(), 2);
    }
    shell.ok("tarpit trace -e 'state s; s = sum(x)' -p fp32 --signal clip.wav --frame 8 -o y.wav");
    assert_eq!((inputs(&shell, "y.wav").len(), rate(&shell, "y.wav")), (8, 2000));

    let growing = "tarpit trace -e 'state s; s = 300 * s + x' -p fp16 --signal impulse:3 -o y.wav";
    shell.refused(growing, &["no sample rate", "--rate"]);
    shell.refused(&format!("{growing} --rate 8000"), &["at step 3, `s` is inf"]);
    shell.refused("tarpit trace -e 'state s; s = sum(x)' -p fp32 --signal clip.wav --frame 7 -o y.wav", &["--rate"]);
    assert_eq!(inputs(&shell, "y.wav").len(), 8);
    shell.ok(&format!("{growing} --rate 8000 --max 2"));
    assert_eq!((inputs(&shell, "y.wav"), rate(&shell, "y.wav")), (vec![1.0, 300.0], 8000));
}

#[test]
fn signals_are_generated() {
    let shell = Shell::new();
    assert_eq!(inputs(&shell, "impulse:3 --repeat --max 4"), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(inputs(&shell, "step:3"), [1.0; 3]);
    assert_eq!(inputs(&shell, "sine:5:12000/48000"), [0.0, 1.0, 0.0, -1.0, 0.0]);
    let sine = (0..30).map(|step| (std::f64::consts::TAU * 0.03 * f64::from(step)).sin()).collect_vec();
    assert_close(&inputs(&shell, "sine:30:0.03"), &sine, 1e-14);

    let sum = "tarpit sweep -e 'state s; s = s + x' -p bf16 --tolerance 0 --signal";
    assert_eq!(shell.cells(&format!("{sum} step:999"), &["holds_to"]), ["256"]);
    let digest = |signal| shell.cells(&format!("{sum} {signal}"), &["digest"]);
    assert!(["noise:9", "impulse:9", "step:9", "sine:9:0.1", "sine:9:0.2"].map(digest).iter().all_unique());
    shell.ok(&format!("{sum} sine:99:0.1 --signal impulse:9 -o rows.csv && tarpit check rows.csv"));
}
