//! The plot of a sweep over seeds.

use itertools::Itertools;

use crate::plots::labels;
use crate::shell::Shell;

const STORES: &str = "tarpit sweep -e 'state s; s = 0.99 * s + x' --signal noise:100 --seed 0..2 \
                      -p 'fp32+store={bf16,fp16,fp16:sr}'";

#[test]
fn stores_stand_side_by_side_and_each_has_a_band_over_time() {
    let shell = Shell::new();
    let labels = labels(&shell, STORES);
    for wanted in ["precision: fp32+store=...", "step (log scale)", "median and range of 3 seeds", "fp32+store=bf16"] {
        assert!(labels.iter().any(|label| label == wanted), "no `{wanted}` in {labels:?}");
    }
    let svg = shell.read("out.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let x_of = |name| document.descendants().find(|node| node.text().map(str::trim) == Some(name))?.attribute("x");
    assert!(["bf16", "fp16", "fp16:sr"].map(|name| x_of(name).unwrap()).iter().all_unique());
    let bands = document.descendants().filter(|node| node.attribute("opacity") == Some("0.18"));
    assert_eq!(bands.count(), 3);
}

#[test]
fn a_plot_changes_no_row_and_resuming_changes_no_plot() {
    let shell = Shell::new();
    assert_eq!(shell.ok(&format!("{STORES} --plot whole.svg")), shell.ok(STORES));
    shell.ok(&format!("{STORES} --shard 1/2 -o half.csv"));
    shell.ok(&format!("{STORES} --resume half.csv --plot resumed.svg"));
    assert_eq!(shell.read("resumed.svg"), shell.read("whole.svg"));
}
