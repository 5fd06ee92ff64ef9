//! `evaluate --baselines`.

use serde_json::Value;

use crate::Folder;

fn methods(folder: &Folder, options: &str) -> Vec<Value> {
    folder.json(&format!("evaluate x.csv y.csv {options}"))["methods"].as_array().unwrap().clone()
}

fn names(methods: &[Value]) -> Vec<&str> {
    methods.iter().map(|method| method["method"].as_str().unwrap()).collect()
}

#[test]
fn only_those_named_are_scored_and_their_scores_stay_the_same() {
    let folder = Folder::with_data();
    let all = methods(&folder, "");
    for (list, expected) in [
        ("none", &["auto"][..]),
        ("None", &["auto"]),
        ("pls,ridge", &["auto", "pls", "ridge"]),
        ("MEAN,Reduced-Rank,mean", &["auto", "mean", "reduced-rank"]),
    ] {
        let some = methods(&folder, &format!("--baselines {list}"));
        assert_eq!(names(&some), expected);
        for method in &some {
            let same = all.iter().find(|other| other["method"] == method["method"]).unwrap();
            let [found, expected] = [method, same].map(|it| it["relative_error"].as_f64().unwrap());
            assert!((found - expected).abs() < 1e-8, "{} of {list}", method["method"]);
        }
    }
}

#[test]
fn a_method_alone_still_has_its_table_and_its_report() {
    let folder = Folder::with_data();
    let table = folder.ok("evaluate x.csv y.csv --baselines none --report page.html");
    assert!(table.contains("auto") && !table.contains("pcr"), "{table}");
    assert!(folder.read("page.html").contains("auto"));
}

#[test]
fn an_unknown_name_is_bad_usage_and_the_known_ones_are_listed() {
    let output = Folder::with_data().run("evaluate x.csv y.csv --baselines ridge,lasso");
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(message.contains("\"lasso\" is not a baseline"), "{message}");
    assert!(message.contains("ridge, reduced-rank, pls, pcr, mean"), "{message}");
}
