//! Plots are well-formed SVG that says what it shows.

use crate::shell::Shell;

/// All the text of the plot that a command draws.
pub fn labels(shell: &Shell, line: &str) -> Vec<String> {
    shell.ok(&format!("{line} --plot out.svg"));
    let svg = shell.read("out.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(document.descendants().any(|node| node.has_tag_name("polyline")));
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.filter_map(|node| Some(node.text()?.trim().to_owned())).collect()
}

#[test]
fn each_kind_has_its_axes_and_legend() {
    for (line, wanted) in [
        ("tarpit sweep stack -p 'e5m{2..6},q0.{3..7}'", &["significant bits", "float", "fixed point"][..]),
        ("tarpit sweep lstm-counter -p bf16,fp16 --set gain=4..7", &["gain", "bf16", "fp16"]),
        ("tarpit sweep gru-counter -p bf16,fp16 --each --max 30", &["size n", "words right (%)", "bf16"]),
        ("tarpit trace lstm-counter -p e5m2,fp16 --word 'a^12 b^12'", &["step (inputs read)", "c", "h", "e5m2"]),
    ] {
        let labels = labels(&Shell::new(), line);
        assert!(wanted.iter().all(|label| labels.iter().any(|found| found == label)), "{line}: {labels:?}");
    }
}

const FILTER: &str = "-e 'state s; s = 0.9 * s + x'";

/// The pixels of each line or band that the latest plot has in this colour, left of its legend.
fn shapes(shell: &Shell, tag: &str, colour: &str) -> Vec<Vec<(i32, i32)>> {
    let svg = shell.read("out.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let paint = if tag == "polygon" { "fill" } else { "stroke" };
    let nodes = document.descendants().filter(|node| node.has_tag_name(tag) && node.attribute(paint) == Some(colour));
    let pixel = |text: &str| text.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).unwrap();
    let shapes = nodes.map(|node| node.attribute("points").unwrap().split_whitespace().map(pixel).collect::<Vec<_>>());
    shapes.filter(|pixels| pixels[0].0 < 720).collect()
}

const DASHED: &str = "#464646";
const BLUE: &str = "#0072B2";
const ORANGE: &str = "#D55E00";

#[test]
fn a_sweep_draws_its_tolerance_between_what_holds_and_what_fails() {
    let shell = Shell::new();
    let line = format!("tarpit sweep {FILTER} --signal noise:300 -p 'fp32+store={{e5m2,e8m20}}' --tolerance 60dB");
    assert!(labels(&shell, &line).contains(&"tolerance 60dB".to_owned()));
    let dashes = shapes(&shell, "polyline", DASHED);
    let [failing, holding] = [BLUE, ORANGE].map(|colour| shapes(&shell, "polyline", colour));
    // The markers of the SNR come before the line of the error, which is last.
    let end = |shapes: &[Vec<(i32, i32)>], back: usize| shapes[shapes.len() - back].last().unwrap().1;
    assert!(end(&failing, 1) < end(&dashes, 1) && end(&dashes, 1) < end(&holding, 1));
    let marker = |shapes: &[Vec<(i32, i32)>]| shapes.iter().rfind(|shape| shape.len() == 10).unwrap()[0].1;
    assert!(marker(&holding) < dashes[0][0].1 && dashes[0][0].1 < marker(&failing));
}

#[test]
fn explain_draws_the_tolerance_of_the_whole_variable() {
    let shell = Shell::new();
    // The first element is exact and sets the peak. The error of the second grows by the same amount at each step.
    shell.write("x.csv", format!("a,b\n64,0.1\n{}", "0,0.1\n".repeat(99)));
    let line = "tarpit explain -e 'state s; s = s + x' --signal x.csv -p q7.4 --tolerance 2%";
    assert!(labels(&shell, line).contains(&"tolerance 2%".to_owned()));
    let departure = shapes(&shell, "polyline", "#808080").pop().unwrap()[0].0;
    let error = shapes(&shell, "polyline", ORANGE).pop().unwrap();
    let there = error.iter().find(|pixel| pixel.0 >= departure).unwrap().1;
    let limit = shapes(&shell, "polyline", DASHED).concat().iter().map(|pixel| pixel.1).min().unwrap();
    assert!((limit - there).abs() <= 3, "{limit} {there}");
}

#[test]
fn long_audio_is_an_envelope() {
    let shell = Shell::new();
    for (command, signal, bands) in
        [("trace", "sine:9000:0.1", 1), ("trace", "sine:9000:0.001", 0), ("explain", "sine:3000:0.1", 1)]
    {
        let labels = labels(&shell, &format!("tarpit {command} {FILTER} -p bf16 --signal {signal}"));
        assert_eq!(shapes(&shell, "polygon", BLUE).len(), bands, "{command} {signal}");
        assert_eq!(labels.contains(&"band: least to greatest".to_owned()), bands > 0);
    }
}

#[test]
fn of_fifty_precisions_a_few_are_named() {
    for command in ["sweep -p", "minimize --among"] {
        let line = format!("tarpit {command} 'e5m{{2..26}},q3.{{5..29}}' {FILTER} --signal noise:50 --tolerance 60dB");
        let labels = labels(&Shell::new(), &line);
        let named = labels.iter().filter(|label| label.starts_with("e5m") || label.starts_with("q3.")).count();
        assert!(named == 8 && labels.contains(&"42 others".to_owned()), "{labels:?}");
    }
}
