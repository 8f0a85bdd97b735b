//! WAV and FLAC, against what libsndfile reads from the same files.

use itertools::Itertools;

use crate::shell::{ROOT, Shell, parse_csv, source};

const ECHO: &str = "tarpit trace -e 'state s; s = x' -p fp64 --watch x --signal";

fn bytes(path: &str) -> Vec<u8> {
    std::fs::read(format!("{ROOT}/tests/{path}")).unwrap()
}

fn numbers<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<f64> {
    texts.into_iter().map(|text| text.parse().unwrap()).collect()
}

fn samples(shell: &Shell, line: &str) -> Vec<f64> {
    numbers(shell.cells(line, &["value"]).iter().map(String::as_str))
}

#[test]
fn every_encoding_reads_as_in_libsndfile() {
    let shell = Shell::new();
    let cases = parse_csv(&source("tests/audio/expected.csv"));
    assert!(cases.len() >= 12);
    for case in cases {
        let want = numbers(case["samples"].split(' '));
        shell.write("s", bytes(&format!("audio/{}", case["file"])));
        assert_eq!(samples(&shell, &format!("cat s | {ECHO} -")), want, "{}", case["file"]);
    }
}

#[test]
fn unusual_headers_give_the_right_sums() {
    let shell = Shell::new();
    let cases: [(&str, &[f64]); 4] = [
        ("24-in-32.wav", &[0.20100009441375732]),
        ("odd-chunk.wav", &[0.200927734375]),
        ("unknown-length.wav", &[0.200927734375]),
        ("double.wav", &[0.20099999999999996, -0.20099999999999996]),
    ];
    for (file, sums) in cases {
        shell.write("s", bytes(&format!("cases/files/{file}")));
        let got = samples(&shell, "tarpit trace -e 'state s; s = s + x' -p fp64 --signal s");
        assert!(got.ends_with(sums), "{file}: {got:?}");
    }
}

#[test]
fn audio_that_is_not_read_is_refused_by_name() {
    let shell = Shell::new();
    let changed = |at: usize, byte: u8| {
        let mut wav = bytes("audio/pcm24.wav");
        wav[at] = byte;
        wav
    };
    let cases = [
        (bytes("cases/files/rf64.wav"), "RF64"),
        (changed(3, b'X'), "RIFX"),
        ([b"ID3\x03\0\0\0\0\0\0".to_vec(), bytes("audio/flac-blocks.flac")].concat(), "ID3 tag"),
        (changed(22, 32), "32 channels"),
        // Two channels of 24 bits in frames of 8 bytes, as arecord writes S24_LE.
        (changed(32, 8), "padding"),
    ];
    for (file, word) in cases {
        shell.write("s", file).refused(&format!("{ECHO} s"), &[word]);
    }
}

#[test]
fn samples_that_a_header_does_not_count_are_not_lost_in_silence() {
    let shell = Shell::new();
    let counting = |data: u32| {
        let mut wav = bytes("audio/pcm16.wav");
        wav[4..8].copy_from_slice(&(36 + data).to_le_bytes());
        wav[40..44].copy_from_slice(&data.to_le_bytes());
        wav
    };
    shell.write("s", counting(0)).refused(&format!("{ECHO} s"), &["counts no samples", "--ignore-length"]);
    let (whole, mut short) = (counting(24), counting(24));
    short[40] = 8;
    for wav in [counting(8), short] {
        shell.write("s", wav).refused(&format!("{ECHO} s"), &["16 bytes past the length", "--ignore-length"]);
    }
    let want = samples(shell.write("s", &whole), &format!("{ECHO} s"));
    let tag = [&b"TAG"[..], &[0; 125]].concat();
    for tail in [&b"LIST\x04\0\0\0INFO"[..], b"note\x01\0\0\0a\0cue \0\0\0\0", &tag] {
        assert_eq!(samples(shell.write("s", [&whole, tail].concat()), &format!("{ECHO} s")), want);
    }
}

#[test]
fn recordings_must_have_one_sample_rate() {
    let (shell, mut wav) = (Shell::new(), bytes("audio/pcm16.wav"));
    for (name, rate) in [("clips/a.wav", 16_000u32), ("clips/c.wav", 44_100)] {
        wav[24..28].copy_from_slice(&rate.to_le_bytes());
        shell.write(name, &wav);
    }
    let sweep = "tarpit sweep -e 'state s; s = x' -p fp32 --signal";
    for rest in ["clips", "clips/a.wav --signal noise:9 --signal clips/c.wav", "clips/a.wav --against clips/c.wav"] {
        shell.refused(&format!("{sweep} {rest}"), &["c.wav` is at 44100 Hz", "16000 Hz", "resample"]);
    }
    shell.ok(&format!("{sweep} clips/a.wav --signal clips/a.wav"));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let shell = Shell::new();
    for file in ["audio/pcm24.wav", "audio/flac-blocks.flac"] {
        let whole = bytes(file);
        for len in (12..whole.len()).rev().step_by(7) {
            shell.write("s", &whole[..len]).refused(&format!("{ECHO} s"), &["cut short"]);
        }
    }
}

#[test]
fn a_spoilt_flac_frame_is_refused() {
    let shell = Shell::new();
    // The second has neither a length nor a checksum, so nothing would show that its last frame is lost.
    for (file, kept) in [("audio/flac-blocks.flac", 0), ("audio/flac-piped.flac", 80)] {
        let whole = bytes(file);
        let first_frame = whole.windows(2).position(|sync| sync == [0xff, 0xf8]).unwrap();
        let places = (first_frame..whole.len() - kept).step_by(7).collect_vec();
        assert!(places.len() > 5);
        for at in places {
            let mut spoilt = whole.clone();
            spoilt[at] ^= 0x10;
            shell.write("s", spoilt).refused(&format!("{ECHO} s"), &["`s`"]);
        }
    }
}

#[test]
fn audio_too_long_to_keep_is_streamed_and_repeated() {
    let shell = Shell::new();
    let ramp = (0..70_000).map(|step| (step % 30_011) as i16);
    let header = &bytes("cases/files/unknown-length.wav")[..44];
    shell.write("s", header.iter().copied().chain(ramp.clone().flat_map(i16::to_le_bytes)).collect_vec());
    let want = ramp.cycle().take(70_002).map(|sample| f64::from(sample) / 32768.0);
    assert!(samples(&shell, &format!("{ECHO} s --repeat --max 70002")).into_iter().eq(want));
}
