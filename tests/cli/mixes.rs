//! `minimize --mixed` comes near the fewest bits, and needs no one format to start from.

use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::remedies::network;
use crate::shell::{Row, Shell};

fn bits(row: &Row) -> u32 {
    ["weight_bits", "state_bits", "value_bits"].iter().map(|column| row[*column].parse::<u32>().unwrap()).sum()
}

/// Equations of `x` and two variables, which are named beside them.
fn small_model(seed: u64) -> (String, [&'static str; 2]) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let [a, b, c] = [0.3..0.9, 0.2..2.0, 0.1..3.0].map(|range| format!("{:.2}", rng.random_range::<f64, _>(range)));
    match seed % 4 {
        0 => (format!("state s; s = {a} * s + {b} * x; y = {c} * s"), ["s", "y"]),
        1 => (format!("state s; s = tanh({a} * s + {b} * x); y = {c} * s + 0.1 * x"), ["s", "y"]),
        2 => (format!("state s; g = sigmoid({c} * x); s = {a} * g * s + {b} * x"), ["g", "s"]),
        _ => (format!("state s, t; s = {a} * s + x; t = {a} * t + 0.1 * {b} * s * s"), ["s", "t"]),
    }
}

/// `TARPIT_MIXES=40` tries so many models in every width, and prints how near each comes.
#[test]
fn a_mix_is_within_a_tenth_of_the_fewest_bits() {
    let thorough = std::env::var("TARPIT_MIXES").ok().map(|count| count.parse().unwrap());
    let widths = (3..=14).step_by(if thorough.is_some() { 1 } else { 3 }).collect_vec();
    let formats = iproduct!(&widths, 0..5).filter(|(width, whole)| whole < *width);
    let formats = formats.map(|(width, whole)| (*width, format!("q{whole}.{}", width - 1 - whole))).collect_vec();
    let shell = Shell::new();
    for seed in 0..thorough.unwrap_or(4) {
        let (equations, [first, second]) = small_model(seed);
        let row = format!(
            "-e '{equations}' --signal noise:100 --max 100 --watch {second} --tolerance {}dB",
            20 + seed % 5 * 4
        );
        let mixed = format!("tarpit minimize {row} --family fixed --mixed --widths {}", widths.iter().join(","));
        let found = bits(&shell.rows(&mixed)[0]);
        let cheaper = iproduct!(&formats, &formats, &formats).filter(|(a, b, c)| a.0 + b.0 + c.0 < found);
        let cheaper = cheaper.map(|(a, b, c)| format!("{}+{first}={}+{second}={}", a.1, b.1, c.1)).collect_vec();
        assert!(cheaper.len() > 100, "{equations}");
        let sweep = |list: &[String]| shell.rows(&format!("tarpit sweep {row} -p {}", list.join(",")));
        let held = cheaper.chunks(3000).flat_map(sweep).filter(|row| row["status"] == "holds");
        let fewest = held.map(|row| bits(&row)).min().unwrap_or(found);
        println!("{equations}: {found} bits, and the fewest are {fewest}");
        assert!(10 * found <= 11 * fewest, "{equations}: {found} against {fewest}");
    }
}

#[test]
fn a_mix_is_found_where_no_one_format_holds() {
    let shell = Shell::new();
    let row = "-e 'state s; u = 200 * x; s = 0.5 * s + 0.00390625 * u' --signal noise:100 --max 100 --tolerance 60dB";
    assert_eq!(shell.run(&format!("tarpit minimize {row} --widths 16 --family fixed")).status, Some(1));
    let mixed = shell.rows(&format!("tarpit minimize {row} --widths 16 --family fixed --mixed")).remove(0);
    assert_eq!((mixed["status"].as_str(), bits(&mixed)), ("holds", 48));
    assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {}", mixed["precision"]), &["status"]), ["holds"]);
    // No 16 bits hold this product and the result too.
    let row =
        "-e 'state s; s = 0.5 * s + 100 * x * 100 * 0.0078125 * 0.5' --signal noise:100 --max 100 --tolerance 50dB";
    let mixed = shell.rows(&format!("tarpit minimize {row} --widths 16 --family fixed --mixed")).remove(0);
    assert!(mixed["precision"].contains("+fused") && mixed["status"] == "holds", "{mixed:?}");
}

#[test]
fn the_mix_of_a_network_saves_bits_and_holds_on_other_signals() {
    let shell = Shell::new();
    shell.write("net.toml", network());
    let line = "tarpit minimize net.toml --signal noise:200:1 --holds-to 200 --tolerance 40dB --family fixed --mixed";
    let rows = shell.rows(line);
    assert!(10 * bits(&rows[0]) < 9 * bits(&rows[1]), "{rows:?}");
    for seed in 2..6 {
        let sweep =
            format!("tarpit sweep net.toml --signal noise:200:{seed} --tolerance 40dB -p '{}'", rows[0]["precision"]);
        assert_eq!(shell.cells(&sweep, &["status"]), ["holds"]);
    }
    assert_eq!(shell.rows(&format!("{line} --threads 1")), rows);
}

#[test]
fn a_mix_keeps_the_modes_of_its_start() {
    let line = "tarpit minimize -e 'state s; u = 3 * x; s = 0.5 * s + u' --signal noise:100 --max 100 --tolerance 30dB \
                --among 'ap_fixed<16,6,AP_RND>' --family fixed --mixed";
    let rows = Shell::new().rows(line);
    assert!(bits(&rows[0]) < bits(&rows[1]), "{rows:?}");
    assert!(rows[0]["precision"].split('+').all(|option| option.ends_with(",AP_RND>")), "{rows:?}");
}

#[test]
fn a_value_that_is_pinned_to_exact_does_not_hide_a_saving() {
    let rows = Shell::new().rows("tarpit minimize table-counter --holds-to 10 --family fixed --mixed");
    assert!(bits(&rows[0]) < bits(&rows[1]), "{rows:?}");
}
