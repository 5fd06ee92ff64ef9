//! Inputs of the kinds that break regression libraries, against answers computed at 60 digits.

use serde_json::Value;

use crate::{Folder, distance, fixture, numbers};

fn each_case(check: impl Fn(&str, &Folder, &Value)) {
    let cases: Vec<_> = std::fs::read_dir(fixture("cases")).unwrap().map(Result::unwrap).collect();
    assert_eq!(cases.len(), 29);
    for case in cases {
        let folder = Folder::new();
        folder.copy_from(&case.path());
        check(
            case.file_name().to_str().unwrap(),
            &folder,
            &serde_json::from_str(&folder.read("expect.json")).unwrap(),
        );
    }
}

#[test]
fn every_case_gives_its_answer_or_its_error() {
    each_case(|name, folder, expect| {
        for format in
            ["csv", "npy"].into_iter().filter(|format| folder.path(&format!("x.{format}")).exists())
        {
            let rank =
                expect["rank"].as_u64().map_or(String::new(), |rank| format!("--rank {rank}"));
            let method = expect["method"].as_str().unwrap();
            let fit = format!(
                "fit x.{format} y.{format} -o model --method {method} --lambda {} {rank}",
                expect["lambda"]
            );
            let predict = format!("predict model x_new.{format}");
            if let Some(words) = expect["error_mentions"].as_array() {
                let failure = [fit, predict]
                    .map(|command| folder.run(&command))
                    .into_iter()
                    .find(|output| !output.status.success());
                let failure = failure.expect(name);
                let message = String::from_utf8(failure.stderr).unwrap();
                assert_eq!(failure.status.code(), Some(1), "{name}");
                assert!(
                    words.iter().all(|word| message.contains(word.as_str().unwrap())),
                    "{name}: {message}"
                );
                continue;
            }
            let (record, tolerance) = (folder.json(&fit), expect["rtol"].as_f64().unwrap());
            let rows: Vec<Vec<f64>> =
                serde_json::from_value(expect["predictions"].clone()).unwrap();
            let error = distance(&numbers(&folder.ok(&predict)), &rows.concat());
            assert!(error <= tolerance, "{name}: {error:e}");
            if let Some(expected) = expect["loo_mse"].as_f64() {
                assert!(
                    distance(&[record["loo_mse"].as_f64().unwrap()], &[expected]) <= tolerance,
                    "{name}: {record}"
                );
            }
        }
    });
}

#[test]
fn every_method_tunes_itself_on_every_case() {
    each_case(|name, folder, expect| {
        for method in ["auto", "ridge", "reduced-rank", "criterion"]
            .into_iter()
            .filter(|_| expect["rtol"].is_f64())
        {
            folder.ok(&format!("fit x.csv y.csv -o model --method {method} --threads 1"));
            let predictions = numbers(&folder.ok("predict model x_new.csv"));
            assert!(
                !predictions.is_empty() && predictions.iter().all(|value| value.is_finite()),
                "{name}, {method}"
            );
        }
    });
}

/// A quintic on 0, …, 20 with every coefficient one, which is NIST's Wampler1.
#[test]
fn an_exact_polynomial_keeps_nine_digits() {
    let folder = Folder::new();
    let row = |x: u64| {
        format!(
            "{},{}\n",
            (1..=5).map(|k| x.pow(k).to_string()).collect::<Vec<_>>().join(","),
            (0..=5).map(|k| x.pow(k)).sum::<u64>()
        )
    };
    folder.write("table.csv", "a,b,c,d,e,y\n".to_string() + &(0..=20).map(row).collect::<String>());
    folder.ok("fit table.csv --targets y -o model --method ridge --lambda 0");
    folder.ok("inspect model --coefficients b.csv");
    assert!(distance(&numbers(&folder.read("b.csv")), &[1.0; 6]) < 1e-9);
}
