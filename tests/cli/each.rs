//! `sweep --each` keeps no more of a long run than of a short one.

use crate::shell::Shell;

#[test]
fn the_steps_of_long_recordings_are_joined() {
    let shell = Shell::new();
    let each = |signals: &str| {
        shell.rows(&format!(
            "tarpit sweep -e 'state s; s = 0.9 * s + x' -p bf16 --tolerance 45dB --each --min 3 {signals}"
        ))
    };
    let signals = ["--signal noise:5000:1", "--signal noise:9000:2", "--signal noise:4200:3"];
    let (joined, alone) = (each(&signals.join(" ")), signals.map(each));
    assert_eq!(joined.len(), 8998);
    for (step, row) in joined.iter().enumerate() {
        let numbers = |column| alone.iter().filter_map(move |rows| rows.get(step)?.get(column)?.parse::<f64>().ok());
        let wanted = [numbers("words").sum(), numbers("correct").sum(), numbers("error").fold(0.0, f64::max)];
        assert_eq!(["words", "correct", "error"].map(|column| row[column].parse::<f64>().unwrap()), wanted, "{row:?}");
    }
}

#[test]
fn all_words_need_no_memory_for_the_lengths_before() {
    let shell = Shell::new();
    shell.ok("tarpit compile parity --cell gru -o parity.toml");
    let done = shell.run("tarpit sweep parity.toml --task all:parity -p bf16 --each --max 2000 --memory 16K");
    assert_eq!((done.stdout.lines().count(), done.stderr.as_str()), (2002, ""));
}
