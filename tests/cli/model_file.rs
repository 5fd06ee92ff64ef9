//! A model saved by a release opens, whole, in every later one. Never regenerate these fixtures.

use twolayer::files::ModelFile;

use crate::{Folder, distance, fixture, numbers};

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
    assert_eq!(
        file.fit,
        serde_json::from_str::<serde_json::Value>(&folder.read("fit.json")).unwrap()
    );
    assert_eq!(file.input_names.as_deref().unwrap(), ["x1", "x2", "x3", "x4"]);
    file.save(&folder.path("again")).unwrap();
    assert_eq!(ModelFile::load(&folder.path("again")).unwrap(), file);
}
