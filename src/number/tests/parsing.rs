//! Formats, precisions and numbers as text.

use crate::number::samples::format;
use crate::number::{Precision, Real, Value, literal, parse_precisions};

#[test]
fn names_give_the_published_ranges() {
    for (name, bits, significand, lowest, highest) in [
        ("HALF", 16, 11, -65504.0, 65504.0),
        ("e4m3", 8, 4, -240.0, 240.0),
        ("float8_e4m3fn", 8, 4, -448.0, 448.0),
        ("e4m3fnuz", 8, 4, -240.0, 240.0),
        ("e5m2fnuz", 8, 3, -57344.0, 57344.0),
        ("e2m3fn", 6, 4, -7.5, 7.5),
        ("e3m2fn", 6, 3, -28.0, 28.0),
        ("e2m1fn", 4, 2, -6.0, 6.0),
        ("q15", 16, 15, -1.0, 1.0 - 2f64.powi(-15)),
        ("uq4.4", 8, 8, 0.0, 15.9375),
        ("ap_fixed<4, -2>", 4, 3, -0.125, 0.109375),
        ("ap_ufixed<4,6>", 4, 4, 0.0, 60.0),
    ] {
        let format = format(name);
        let ends = [true, false].map(|negative| format.end(negative).unwrap().approximate());
        assert_eq!(
            (format.width(), format.significand(), ends),
            (Some(bits), Some(significand), [lowest, highest]),
            "{name}"
        );
    }
    assert_eq!(format("ap_fixed<16,6>"), format("q5.10:rdn:wrap"));
    assert_eq!(format("fixed<16,6>"), format("ap_fixed<16,6>"));
    assert_eq!(format("ufixed<8,3,RND_CONV,SAT,0>"), format("uq3.5"));
    assert_eq!(format("ap_fixed<16,6,AP_RND,AP_SAT,0>"), format("q5.10:halfup"));
    assert_eq!(format("ap_fixed<16,6,AP_RND,AP_SAT>"), format("q5.10:halfup"));
}

#[test]
fn lists_expand_as_in_a_shell_without_repeats() {
    let lists = ["e5m{2..4},ap_fixed<8,{2,3}>", "mpfr{24..8..8}, e5m3", "fp16{,:{rtz,rup}}+c={bf16}"];
    let texts: Vec<String> = parse_precisions(&lists).unwrap().iter().map(Precision::to_string).collect();
    let want =
        "e5m2 e5m3 e5m4 ap_fixed<8,2> ap_fixed<8,3> mpfr24 mpfr16 mpfr8 fp16+c=bf16 fp16:rtz+c=bf16 fp16:rup+c=bf16";
    assert_eq!(texts.join(" "), want);
}

#[test]
fn bad_precisions_are_refused_with_the_way_out() {
    for (text, want) in [
        ("fp61", "did you mean `fp16`?"),
        ("fp16:rtx", "did you mean `rtz`?"),
        ("fp16:rtz:rup", "contradict"),
        ("fp16:wrap", "`wrap` is for fixed point"),
        ("q7.8:ftz", "`ftz` is for floats"),
        ("exact:rtz", "takes no modifier"),
        ("e21m3", "from 2 to 20"),
        ("mpfr99999999999999999999", "from 2 to 100000"),
        ("q1000.1000", "from 1 to 1024"),
        ("ap_fixed<16>", "expected <W,I>"),
        ("fixed<16,6,TRN,WRAP,1>", "saturation bits"),
        ("fixed<16,6,TRN,WRAP,0,0>", "expected <W,I>"),
        ("ap_fixed<16,6,AP_RMD>", "did you mean `AP_RND`?"),
        ("fp16+fmaa", "did you mean `fma`?"),
        ("fp16+rtz", "write `:rtz`"),
        ("fp16+c=fp32+c=bf16", "given twice"),
        ("fp16,,bf16", "empty"),
        ("e5m{2..", "never closed"),
        ("q{1..999}.{1..999}", "limit of 100000"),
    ] {
        let message = parse_precisions(&[text]).unwrap_err().to_string();
        assert!(message.contains(want), "{text}: {message}");
    }
}

#[test]
fn the_default_reference_is_wider_than_every_format() {
    for (text, want) in [
        ("fp32+store=bf16", "fp64"),
        ("uq0.32", "fp64"),
        ("q16.17", "mpfr256"),
        ("e12m5", "mpfr256"),
        ("bf16+c=fp128", "mpfr290"),
    ] {
        assert_eq!(text.parse::<Precision>().unwrap().default_reference().to_string(), want);
    }
}

#[test]
fn numbers_read_and_print_exactly() {
    for (text, exact, decimal) in [
        ("3", "0x1.8p+1", "3"),
        ("-0.0", "-0x0p+0", "-0"),
        (".1", "1/10", "0.1"),
        ("1_000.5e-0", "0x1.f44p+9", "1000.5"),
        ("0x1p-1074", "0x1p-1074", "5e-324"),
        ("-0X.Cp-2000", "-0x1.8p-2001", "-6.5323573621629125e-603"),
        ("9007199254740993", "0x1.00000000000008p+53", "9007199254740993"),
    ] {
        let value = literal::parse(text).unwrap();
        assert_eq!((value.exact_text(false).as_str(), value.to_string().as_str()), (exact, decimal));
    }
    assert_eq!(Value::from(Real::new(5, 1)).exact_text(true), "10/1");
    for text in ["", ".", "1e", "1e1000001", "0x", "1 2", "--1"] {
        assert!(literal::parse(text).is_err(), "{text}");
    }
}
