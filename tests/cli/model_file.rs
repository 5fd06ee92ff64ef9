//! A model saved by a release opens, whole, in every later one. Never regenerate these fixtures.

use twolayer::{Data, Method, ModelFile, Schema, Tuned, Tuner, UNWATCHED};

use crate::{Folder, distance, fixture, numbers, with_gaps};

#[test]
fn a_version_1_model_opens_whole() {
    let folder = Folder::new();
    folder.copy_from(&fixture("model-v1"));
    let (found, expected) =
        (folder.ok("predict model.safetensors x_new.csv"), folder.read("predictions.csv"));
    assert_eq!(found.lines().next(), expected.lines().next());
    // Another processor may order the sums of a product differently.
    assert!(distance(&numbers(&found), &numbers(&expected)) < 1e-14);

    let file = ModelFile::load(&folder.path("model.safetensors")).unwrap();
    let (mut kept, saved) = (serde_json::to_value(&file.record).unwrap(), folder.read("fit.json"));
    let pooled = kept["validation"].as_object_mut().unwrap().remove("pooled_r2").unwrap();
    assert_eq!(kept, serde_json::from_str::<serde_json::Value>(&saved).unwrap());
    assert_eq!(pooled, kept["validation"]["r2"]);
    assert_eq!(file.model.schema().input_names.as_deref().unwrap(), ["x1", "x2", "x3", "x4"]);
    file.save(&folder.path("again")).unwrap();
    assert_eq!(ModelFile::load(&folder.path("again")).unwrap(), file);
}

#[test]
fn a_version_1_model_asks_to_be_refitted_for_intervals() {
    let folder = Folder::new();
    folder.copy_from(&fixture("model-v1"));
    assert!(folder.refused("predict model.safetensors x_new.csv --interval 0.9").contains("fit"));
}

#[test]
fn version_2_models_open_whole() {
    let folder = Folder::new();
    folder.copy_from(&fixture("model-v2"));
    for (name, options) in [("plain", ""), ("design", "--groups run"), ("nonlinear", "")] {
        let found =
            folder.ok(&format!("predict {name}.safetensors new.csv --interval 0.8 {options}"));
        let expected = folder.read(&format!("{name}.csv"));
        assert_eq!(found.lines().next(), expected.lines().next());
        assert!(distance(&numbers(&found), &numbers(&expected)) < 1e-11, "{name}");
        let file = ModelFile::load(&folder.path(&format!("{name}.safetensors"))).unwrap();
        let saved: serde_json::Value =
            serde_json::from_str(&folder.read(&format!("{name}.json"))).unwrap();
        assert_eq!(serde_json::to_value(&file.record).unwrap(), saved);
        assert_eq!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap(), file);
    }
}

#[test]
fn a_version_3_model_opens_whole() {
    let folder = Folder::new();
    folder.copy_from(&fixture("model-v3"));
    for (command, saved) in [
        ("predict gaps.safetensors new.csv --interval 0.8", "gaps.csv"),
        ("predict gaps.safetensors new.csv --interval 0.8 --known new.csv", "informed.csv"),
        ("transform gaps.safetensors new.csv", "scores.csv"),
    ] {
        let (found, expected) = (folder.ok(command), folder.read(saved));
        assert_eq!(found.lines().next(), expected.lines().next());
        assert!(distance(&numbers(&found), &numbers(&expected)) < 1e-11, "{command}");
    }
    let file = ModelFile::load(&folder.path("gaps.safetensors")).unwrap();
    let saved: serde_json::Value = serde_json::from_str(&folder.read("gaps.json")).unwrap();
    assert_eq!(serde_json::to_value(&file.record).unwrap(), saved);
    assert_eq!(file.model.features.indicated(), [0, 3]);
    assert_eq!(file.model.features.categories()[0].levels, ["(missing)", "north", "south"]);
    assert_eq!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap(), file);
}

#[test]
fn only_a_model_that_fills_inputs_needs_format_3() {
    let folder = Folder::with_data();
    folder.write("gaps.csv", with_gaps(&folder.read("x.csv"), |i, j| (i, j) == (4, 2)));
    for (x, version, is_plain) in [("x.csv", 2, true), ("gaps.csv", 3, false)] {
        folder.ok(&format!("fit {x} y.csv --method ridge -o model"));
        let bytes = std::fs::read(folder.path("model")).unwrap();
        let header = String::from_utf8_lossy(&bytes);
        assert!(header.contains(&format!(r#"format_version\":{version}"#)), "{x}");
        assert_eq!(header.contains(r#""weight":"#), is_plain);
    }
}

#[test]
fn a_kernel_keeps_its_reach() {
    let mut file = ModelFile::load(&fixture("model-v2").join("nonlinear.safetensors")).unwrap();
    assert_eq!(file.model.kernels[0].reach, f64::INFINITY);
    file.model.kernels[0].reach = 1.25;
    assert_eq!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap(), file);
}

#[test]
fn only_a_plain_model_has_the_tensors_that_an_old_script_reads() {
    for (name, is_plain) in [("plain", true), ("design", false), ("nonlinear", false)] {
        let bytes = std::fs::read(fixture("model-v2").join(format!("{name}.safetensors"))).unwrap();
        let has =
            |tensor: &str| String::from_utf8_lossy(&bytes).contains(&format!("\"{tensor}\":{{"));
        assert_eq!([has("weight"), has("bias")], [is_plain; 2], "{name}");
    }
}

#[test]
fn any_changed_byte_is_refused() {
    let mut bytes = std::fs::read(fixture("model-v2").join("plain.safetensors")).unwrap();
    for at in 0..bytes.len() {
        bytes[at] ^= 1 << (at % 8);
        assert!(ModelFile::from_bytes(&bytes).is_err(), "byte {at}");
        bytes[at] ^= 1 << (at % 8);
    }
}

#[test]
fn names_beyond_the_limit_of_a_safetensors_header_are_kept() {
    let x = twolayer::faer::mat![[1.0], [2.0], [4.0]];
    let schema = Schema::default().with_names(Some(vec!["n".repeat(101_000_000)]), None);
    let data = Data::new(x.as_ref(), x.as_ref()).unwrap().with_schema(schema).unwrap();
    let Tuned { model, record, .. } = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap();
    let file = ModelFile { model, record };
    assert!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap() == file);
}
