//! The advice of `explain` is what an engineer would do: the cheapest cure, or else what is wrong with the equations.

use crate::explain::says;
use crate::shell::{ROOT, Shell};

const CIC: &str = "-e 'state i, j, D[4], E[4]; i = i + x; j = j + i; c = j - D[3]; D = concat(j, D[0:3]); \
                   y = c - E[3]; E = concat(c, E[0:3])'";

/// The precisions of the rows that have this role.
fn advised(shell: &Shell, arguments: &str, role: &str) -> Vec<String> {
    let rows = shell.rows(&format!("tarpit explain {arguments} -o -"));
    rows.into_iter().filter(|row| row["role"] == role).map(|row| row["precision"].clone()).collect()
}

#[test]
fn a_filter_that_wraps_by_design_gets_one_more_bit() {
    let (shell, row) = (Shell::new(), format!("{CIC} --signal {ROOT}/tests/cases/verdicts/cic.npy"));
    assert_eq!(advised(&shell, &format!("{row} -p int11:wrap"), "remedy"), ["int12:wrap"]);
    assert!(!says(&shell, &format!("{row} -p int11:wrap"), &["overflows int11:wrap"]).contains("at fault"));
    let looped = format!("tarpit sweep {row} -p int12:wrap --repeat --max 20000");
    assert_eq!(shell.cells(&looped, &["status", "max_error"]), ["holds 0"]);
}

#[test]
fn a_scale_is_offered_only_where_it_saves_bits() {
    let shell = Shell::new();
    let scalar = "-e 'state s; s = 0.999 * s + x' --signal noise:300 --max 300 --tolerance 0.000001 -p fp32";
    assert_eq!(advised(&shell, scalar, "remedy").len(), 1);
    assert_eq!(advised(&shell, scalar, "scaled"), [""; 0]);
    shell.write("wide.toml", "inputs = 64\nequations = 'state s; s = 0.99 * s + x'");
    let wide = "wide.toml --signal noise:200 --max 200 --tolerance 65dB -p fp32+store=fp16";
    assert_eq!(advised(&shell, wide, "scaled"), ["fp32+store=int16/row"]);
}

#[test]
fn the_same_width_comes_before_a_wider_one() {
    let shell = Shell::new();
    assert_eq!(advised(&shell, "lstm-counter -p bf16 --max 300", "remedy"), ["fp16"]);
    assert_eq!(advised(&shell, "lstm-counter -p bf16 --max 300", "wider"), ["bf16+c=fp32"]);
    assert_eq!(advised(&shell, "lstm-counter -p bf16 --max 3000", "remedy"), ["bf16+c=fp32"]);
    // No one binary point suits both the samples and the state.
    let apart =
        "-e 'state s; u = 200 * x; s = 0.5 * s + u / 256' --signal noise:100 --max 100 --tolerance 60dB -p q3.12:rtz";
    let moved = advised(&shell, apart, "remedy").remove(0);
    assert!(moved.contains("+u=") && moved.split('+').all(|option| option.ends_with(":rtz")), "{moved}");
    says(&shell, apart, &["Remedy: move the binary point, at the same width"]);
    // Only the product is too large.
    let fused = "-e 'state s; s = 0.5 * s + 100 * x * 100 * 0.0078125 * 0.5' --signal noise:100 --max 100 --tolerance 50dB -p q7.8";
    assert_eq!(advised(&shell, fused, "remedy"), ["q7.8+fused"]);
}

#[test]
fn a_remedy_does_not_hold_by_wrapping_around() {
    let shell = Shell::new();
    // The weights and the count wrap in this format, and yet every word of the task comes out right.
    assert_eq!(shell.cells("tarpit sweep lstm-counter -p 'ap_fixed<16,5>' --max 300", &["status"]), ["holds"]);
    let remedy = advised(&shell, "lstm-counter -p 'ap_fixed<16,6>' --max 300", "remedy").remove(0);
    let done = shell.run(&format!("tarpit minimize lstm-counter --holds-to 300 --among '{remedy}'"));
    assert!(done.status == Some(0) && !done.stderr.contains("overflows"), "{done:?}");
}

#[test]
fn the_index_of_a_table_is_not_widened() {
    let shell = Shell::new();
    let equations = "state s; k = floor(2 * x) + 2; s = 0.99 * s + T[k]";
    shell.write("table.toml", format!("inputs = 1\nequations = '{equations}'\nweights.T = [-0.75, -0.5, 0, 0.5]"));
    let rows = shell
        .rows("tarpit explain table.toml --signal noise:100 --max 100 --tolerance 90dB -p fp16+x=fp32+k=q3.4 -o -");
    assert!(rows.iter().all(|row| row["precision"].contains("+k=q3.4")), "{rows:?}");
    for row in shell.rows("tarpit explain table-counter -p 'ap_fixed<16,6>' --max 100 -o -") {
        assert!(row["widened"].split(' ').all(|part| !part.starts_with('k')), "{row:?}");
    }
}

#[test]
fn a_fault_of_the_equations_takes_the_place_of_a_wider_format() {
    let shell = Shell::new();
    for (arguments, phrases) in [
        (
            "-e 'state c, n; f = exp(0.5); c = f * c + 0.25; n = f * n + 1; h = c / n' --watch h -p fp32",
            &["n grows without bound, by 64.9% a step", "Blame `n`: step 177: `f * n`", "overflows fp32"][..],
        ),
        ("-e 'state t; t = t + 0.1' -p bf16", &["t grows without bound, so more bits only put the failure off"]),
        ("-e 'state s; s = s + 1' -p q4.3", &["s grows without bound"]),
        ("-e 'state s = 1; s = 0.9 * s' -p fp16 --tolerance 5%each", &["sticks among the subnormals"]),
        (
            "-e 'state t, n; t = t + 0.1; n = n + (t >= 1); t = where(t >= 1, 0, t)' -p fp64 --watch n",
            &["exactly where `t >= 1` jumps", "At step 10 `t >= 1` flips", "Blame `t`"],
        ),
    ] {
        let text = says(&shell, arguments, phrases);
        assert!(text.contains("The equations are at fault") && !text.contains(" -p "), "{text}");
    }
    says(&shell, "-e 'state t; t = t + 0.1' -p bf16 --max 1000", &["If they must stay, widen the format to fp32"]);
    assert!(
        !says(&shell, "-e 'state s; s = 0.9 * s + x' --signal noise:500 -p e5m2", &["Remedy"]).contains("at fault")
    );
}

#[test]
fn blame_follows_a_table_and_other_equations() {
    let shell = Shell::new();
    let table =
        "inputs = 1\nequations = 'state s; k = floor(2 * x) + 2; s = T[k]'\nweights.T = [-0.76, -0.46, 0, 0.46]\n";
    shell.write("table.toml", table).write("true.toml", format!("{table}reference_equations = 'state s; s = tanh(x)'"));
    shell.write("x.csv", "0.25\n0.4999\n");
    let phrases = ["At step 2 `floor(2 * x)` flips", "the sample x is 0.4999, which bf16 rounds to 0.5"];
    says(&shell, "table.toml --signal x.csv -p bf16", &phrases);
    let phrases = ["the equations give 0 for s at step 1, and `reference_equations` give 0.2449"];
    assert!(!says(&shell, "true.toml --signal x.csv -p fp32", &phrases).contains("Blame"));
}

#[test]
fn a_departure_from_a_recording_is_laid_to_the_one_that_is_off() {
    let shell = Shell::new();
    shell.write("x.csv", "0.5\n0.25\n0.3\n1\n").write("true.csv", "0.5\n0.75\n1.05\n2.05\n");
    let row = "-e 'state s; s = s + x' --signal x.csv --tolerance 0.01";
    let phrases = ["where `--against` has 1.05 and the true value is 1.05", "which e4m3 rounds to 1"];
    says(&shell, &format!("{row} --against true.csv -p e4m3"), &phrases);
    shell.write("device.csv", "0.5\n0.751\n1.05\n3\n");
    let phrases =
        ["first differs from the recording at step 2", "At step 4 s is 2.04999995", "it is `--against` that is off"];
    assert!(!says(&shell, &format!("{row} --against device.csv -p fp32"), &phrases).contains("Blame"));
}

/// Three layers of five variables, of which the second adds up slowly.
pub fn network() -> String {
    let layer = |name: &str, input: &str, decay: &str| {
        format!(
            "state {name}_s[8]\n{name}_a = 0.7 * {input}\n{name}_g = sigmoid({name}_a)\n{name}_u = {name}_g * {name}_a\n\
             {name}_s = {decay} * {name}_s + (1 - {decay}) * {name}_u\n{name}_out = {name}_s + 0.1 * {name}_u\n"
        )
    };
    let layers = [layer("front", "x", "0.5"), layer("middle", "front_out", "0.99"), layer("back", "middle_out", "0.5")];
    format!("inputs = 8\nequations = '''\n{}y = back_out\n'''", layers.concat())
}

#[test]
fn the_layers_of_a_network_are_ranked_on_one_screen() {
    let shell = Shell::new();
    shell.write("net.toml", network());
    let row = "net.toml --signal noise:300 --max 300 --tolerance 45dB -p bf16";
    let text = shell.ok(&format!("tarpit explain {row}"));
    assert!(text.lines().count() <= 22, "{text}");
    let rows = shell.rows(&format!("tarpit explain {row} -o -"));
    let layers: Vec<_> = rows.iter().filter(|row| row["role"] == "layer").collect();
    assert_eq!(layers[0]["widened"], "middle_*");
    let snr =
        |precision: &str| shell.cells(&format!("tarpit sweep {} -p '{precision}'", &row[..row.len() - 8]), &["snr_db"]);
    assert_eq!(snr("fp32+middle_*=bf16"), [layers[0]["snr_db"].as_str()]);
    assert_eq!(text, shell.ok(&format!("tarpit explain {row} --threads 1")));
}

#[test]
fn an_error_that_still_grows_is_followed_on_a_loop() {
    let shell = Shell::new();
    shell.write("slow.toml", "inputs = 16\nequations = 'state s; s = 0.99999 * s + x'");
    let row = "slow.toml --signal noise:256 --tolerance 45dB";
    let swept = shell.rows(&format!("tarpit sweep {row} -p fp32+store=fp16")).remove(0);
    assert!(swept["status"] == "holds" && swept["growth_db"].parse::<f64>().unwrap() >= 2.0, "{swept:?}");
    let phrases = ["holds to the end of the signal, at n = 256, but that will not last", "holds to at least 4096"];
    says(&shell, &format!("{row} -p fp32+store=fp16"), &phrases);

    let among = "--among fp32+store=fp16,fp32";
    let done = shell.run(&format!("tarpit minimize {row} {among} -o least.csv && tarpit check least.csv"));
    assert!(done.status == Some(0) && done.stderr.contains("if that is looped"), "{done:?}");
    assert_eq!(shell.cells("cat least.csv", &["precision", "holds_to"]), ["fp32 4096"]);
    assert_eq!(
        shell.cells(&format!("tarpit minimize {row} {among} --holds-to 256"), &["precision"]),
        ["fp32+store=fp16"]
    );

    for seed in 0..8 {
        let settled =
            format!("tarpit sweep -e 'state s; s = 0.9 * s + x' --signal noise:1000 --seed {seed} -p fp16,bf16:rtz");
        assert!(shell.rows(&format!("{settled} --tolerance 20dB")).iter().all(|row| row["growth_db"].is_empty()));
    }
}

#[test]
fn a_search_that_runs_out_of_time_says_so() {
    let shell = Shell::new();
    // The row fails at once, and each format that would hold takes hours.
    let row = "-e 'state s; s = 0.9 * s + x' --signal noise:100 --repeat --max 1e12 --timeout 1";
    let text = says(&shell, &format!("{row} -p e5m2"), &["ran out of time"]);
    assert!(!text.contains("No wider precision"), "{text}");
    let done = shell.run(&format!("tarpit minimize {row} --mixed"));
    assert!(done.status == Some(1) && done.stderr.contains("before `--timeout`"), "{done:?}");
}

#[test]
fn the_advice_may_differ_by_recording() {
    let shell = Shell::new();
    shell.ok("mkdir clips");
    shell.write("clips/loud.csv", "20\n".repeat(30)).write("clips/quiet.csv", "0.5\n".repeat(40));
    let row = "-e 'state s; s = 0.5 * s + x' --signal clips --tolerance 0.01";
    says(&shell, &format!("{row} -p q3.12"), &["Of 2 recordings, 1 fail", "loud.csv fails at 1", "--each-recording"]);
    let rows = shell.rows(&format!("tarpit explain {row} -p q3.12 --each-recording -o -"));
    let each = rows.iter().filter(|row| !row["recording"].is_empty());
    let each: Vec<_> = each.map(|row| format!("{} {} {}", row["role"], row["recording"], row["status"])).collect();
    assert_eq!(
        each,
        ["recording clips/loud.csv fails", "recording_remedy clips/loud.csv holds", "recording clips/quiet.csv holds"]
    );
    shell.ok(&format!("tarpit minimize {row} --family fixed --each-recording -o least.csv && tarpit check least.csv"));
    let least = shell.cells("cat least.csv", &["recording", "precision", "holds_to"]);
    assert_eq!(least, ["clips/loud.csv q6.6 30", "clips/quiet.csv q1.6 40"]);
}

#[test]
fn equations_are_not_blamed_for_what_a_format_cures() {
    let shell = Shell::new();
    shell.write(
        "fade.csv",
        (0..600).map(|step| format!("{}\n", 10f64.powf(-3.0 + f64::from(step) / 200.0))).collect::<String>(),
    );
    for arguments in [
        "-e 'state s; s = 0.9 * s + 0.1 * x' --signal fade.csv -p bf16",
        "-e 'state s; s = min(s + 1, 200)' -p q4.3",
        "-e 'state s; s = where(s >= 2000, 0, s + 1)' -p bf16",
        "-e 'state s; s = s + 0.01 * s * (1 - s / 100000) + 0.01' -p fp16",
    ] {
        assert!(!says(&shell, arguments, &["Remedy: "]).contains("at fault"), "{arguments}");
    }
    let cancels = "-e 'state s; s = 0.9 * s + 1; y = (s + 1000) - 1000' -p fp16";
    says(&shell, cancels, &["two large values cancel", "holds for every n: -p fp16+fused"]);
    let grows = "-e 'state c, n; c = 1.6 * c + 0.25; n = 1.6 * n + 1 + 0 * x; h = c / n' -p fp32 --each-recording";
    let text = says(&shell, &format!("{grows} --signal noise:300 --signal noise:300:1"), &["no format cures that"]);
    assert!(!text.contains("=fp64"), "{text}");
}

#[test]
fn a_scaled_store_has_remedies_too() {
    let shell = Shell::new();
    shell.write("wide.toml", "inputs = 64\nequations = 'state s; s = 0.99 * s + x'");
    for store in ["int8/row", "int8/32", "mxint8", "e4m3fn/row"] {
        let row = "wide.toml --signal noise:100 --max 100 --tolerance 50dB";
        let remedy = advised(&shell, &format!("{row} -p fp32+store={store}"), "remedy").remove(0);
        assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {remedy}"), &["status"]), ["holds"]);
    }
}

#[test]
fn no_row_of_a_minimum_fails_on_the_loop() {
    let line = "tarpit minimize -e 'state s; s = s + 0.1 * x' --signal noise:300:2 --tolerance 0.01 --among e3m8,q1.10";
    let shell = Shell::new();
    assert_eq!(shell.cells(&format!("{line} --holds-to 300"), &["precision"]), ["e3m8", "q1.10"]);
    assert_eq!(shell.cells(line, &["precision"]), ["e3m8"]);
}

#[test]
fn a_quantised_tensor_gets_the_scale_that_holds() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = 8\nequations = 'state s; s = 0.75 * s + x'");
    let row = "m.toml --signal noise:200 --max 200 --tolerance 30dB";
    for (given, phrase) in [("0.004", "The range of `s` is too narrow"), ("0.25", "The range of `s` is too wide")] {
        let arguments = format!("{row} -p fp32+s=int8/scale={given}/zero=-3");
        says(&shell, &arguments, &[phrase, "Remedy: rescale, at the same width"]);
        let remedy = advised(&shell, &arguments, "remedy").remove(0);
        assert!(remedy.starts_with("fp32+s=int8/scale=") && remedy.ends_with("/zero=-3"), "{remedy}");
        assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {remedy}"), &["status"]), ["holds"]);
    }
}

#[test]
fn a_minimum_that_fails_on_the_loop_is_not_met() {
    let line = "tarpit minimize -e 'state s; s = s + 0.1 * x' --signal noise:300:2 --tolerance 0.01 --among q1.10";
    let shell = Shell::new();
    assert_eq!(shell.run(&format!("{line} --holds-to 300")).status, Some(0));
    let done = shell.run(line);
    assert_eq!(done.status, Some(1), "{done:?}");
    assert!(done.stderr.contains("nothing was found to hold"), "{done:?}");
}
