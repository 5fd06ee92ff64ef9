//! Arrays and models, and the promise that no input makes a reader panic.

use std::io::Write;

use crate::common::{npy, npz};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use twolayer_estimators::LinearModel;
use twolayer_files::faer::{Mat, mat};
use twolayer_files::*;
use twolayer_model::{FeatureMap, Inputs, Model, Record, Schema};

fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn read(bytes: &[u8]) -> Result<Table, FileError> {
    Table::read(saved(bytes).path(), &ReadOptions::default())
}

fn model() -> ModelFile {
    let weights = mat![[0.1, -2.0, 1e-300], [1.0 / 3.0, 4.0, 5.0]];
    let linear = LinearModel::new(weights, vec![1e9, 0.7], vec![1.0, 2.0, 3.0]).unwrap();
    let schema = Schema::default().with_names(Some(vec!["é\"".into(), "b".into()]), None);
    let features = FeatureMap::new(schema, [2, 3], Vec::new(), Vec::new()).unwrap();
    let mut record = Record::default();
    record.penalty = Some(0.1 + 0.2);
    ModelFile {
        model: Model::new(features, linear, vec![1.0, 0.0], vec![1.0, 2.0, 3.0]).unwrap(),
        record,
    }
}

fn model_bytes() -> Vec<u8> {
    let file = saved(b"");
    model().save(file.path()).unwrap();
    std::fs::read(file.path()).unwrap()
}

#[test]
fn every_real_dtype_is_read_in_either_byte_order() {
    let mut values: Vec<(&str, Vec<u8>, f64)> = vec![
        ("b1", vec![1], 1.0),
        ("i1", vec![0xfd], -3.0),
        ("u1", vec![0xfd], 253.0),
        ("i2", (-300_i16).to_le_bytes().into(), -300.0),
        ("u2", 65_000_u16.to_le_bytes().into(), 65_000.0),
        ("i4", (-70_000_i32).to_le_bytes().into(), -70_000.0),
        ("u4", u32::MAX.to_le_bytes().into(), 4_294_967_295.0),
        ("i8", (-1_i64 << 40).to_le_bytes().into(), -1_099_511_627_776.0),
        ("u8", (1_u64 << 63).to_le_bytes().into(), 9_223_372_036_854_775_808.0),
        ("f2", vec![0x00, 0xbe], -1.5),
        ("f4", 0.1_f32.to_le_bytes().into(), f64::from(0.1_f32)),
        ("f8", 0.1_f64.to_le_bytes().into(), 0.1),
    ];
    if cfg!(target_arch = "x86_64") {
        values.push(("f16", 0xc000_c000_0000_0000_0000_u128.to_le_bytes().into(), -3.0));
    }
    for (dtype, little, expected) in values {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (order, bytes) in [('<', little), ('>', big)] {
            let table =
                read(&npy(&format!("{order}{dtype}"), "False", "(2,)", &bytes.repeat(2))).unwrap();
            assert_eq!(table.values().unwrap(), mat![[expected], [expected]], "{order}{dtype}");
        }
    }
}

#[test]
fn memory_order_and_archives_are_honoured() {
    let [c, fortran] =
        ["False", "True"].map(|order| npy("|u1", order, "(2, 3)", &[1, 2, 3, 4, 5, 6]));
    let file = saved(&npz(&[("y.npy", fortran), ("X.npy", c.clone())]));
    let data = Dataset::from_file(file.path(), &[], &ReadOptions::default()).unwrap();
    assert_eq!(data.x.values().unwrap(), mat![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(data.y.values().unwrap(), mat![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
    assert!(
        Dataset::from_file(saved(&npz(&[("X.npy", c)])).path(), &[], &ReadOptions::default())
            .is_err()
    );

    let mut written = Vec::new();
    write_npy(&mut written, data.y.values().unwrap()).unwrap();
    assert_eq!(
        written,
        npy(
            "<f8",
            "False",
            "(2, 3)",
            [1.0, 3.0, 5.0, 2.0, 4.0, 6.0].map(f64::to_le_bytes).as_flattened()
        )
    );
}

#[test]
fn a_shape_may_be_written_as_python_2_did() {
    let table = read(&npy("|u1", "False", "(2L, 2L)", &[1, 2, 3, 4])).unwrap();
    assert_eq!(table.values().unwrap(), faer::mat![[1.0, 2.0], [3.0, 4.0]]);
}

#[test]
fn flags_are_written_as_booleans() {
    let mut archive = Vec::new();
    write_npz(&mut archive, &[("outside", Array::Flags(&[true, false, true]))]).unwrap();
    let member = npy("|b1", "False", "(3,)", &[1, 0, 1]);
    assert!(archive.windows(member.len()).any(|bytes| bytes == member));
}

#[test]
fn keys_in_arrays_keep_every_digit_and_letter() {
    let (x, large) = (read(b"a\n1\n2\n").unwrap(), [1_i64 << 53, (1 << 53) + 1]);
    let letters = ['é', '\0', '7', '.'].map(|letter| u32::from(letter).to_be_bytes());
    let cases = [
        (
            npy("<i8", "False", "(2,)", large.map(i64::to_le_bytes).as_flattened()),
            large.map(|key| key.to_string()),
        ),
        (npy(">U2", "False", "(2,)", letters.as_flattened()), ["é", "7"].map(String::from)),
    ];
    for (bytes, expected) in cases {
        assert_eq!(read_groups(saved(&bytes).path(), &x, Pairing::Checked).unwrap(), expected);
    }
}

#[test]
fn unusable_arrays_say_why() {
    let cases = [
        (npy("<c8", "False", "(1,)", &[0; 8]), "not real numbers"),
        (npy("|u1", "False", "(1, 1, 1)", &[0]), "one or two dimensions"),
        (npy("<f8", "False", "(3,)", &[0; 16]), "claims 24 bytes of data, but it holds 16"),
        (
            npy(
                "<f4",
                "True",
                "(2, 2)",
                [0.0, 0.0, f32::NAN, 0.0].map(f32::to_le_bytes).as_flattened(),
            ),
            "row 1, column 2",
        ),
        (npz(&[("content.xml", Vec::new())]), "save the sheet as .xlsx"),
    ];
    for (bytes, expected) in cases {
        let message =
            read(&bytes).and_then(|table| table.values().map(drop)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_model_loads_bit_for_bit_and_never_when_cut_short() {
    let bytes = model_bytes();
    assert_eq!(ModelFile::load(saved(&bytes).path()).unwrap(), model());
    for length in 0..bytes.len() {
        assert!(matches!(
            ModelFile::load(saved(&bytes[..length]).path()).unwrap_err().fault,
            Fault::NotAModel(_)
        ));
    }
}

/// A tensor's shape and its bytes.
type Tensor = (Vec<usize>, Vec<u8>);

/// A model file with one tensor replaced or removed, under a checksum that is right again.
fn with_tensor(model: &[u8], name: &str, new: Option<Tensor>) -> Vec<u8> {
    let old = SafeTensors::deserialize(model).unwrap();
    let others = old.iter().filter(|(own, _)| ![name, "checksum"].contains(own));
    let mut tensors = Vec::from_iter(others);
    let view = |shape, bytes| TensorView::new(Dtype::F64, shape, bytes).unwrap();
    tensors.extend(new.as_ref().map(|(shape, bytes)| (name, view(shape.clone(), bytes))));
    // The writer puts the shortest type last.
    tensors.push(("checksum", TensorView::new(Dtype::U8, vec![8], &[0; 8]).unwrap()));
    let metadata = SafeTensors::read_metadata(model).unwrap().1.metadata().clone();
    let mut bytes = safetensors::serialize(tensors, metadata).unwrap();
    let end = bytes.len() - 8;
    let checksum = f64::from(crc32fast::hash(&bytes[..end]));
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn damaged_factors_and_covariances_are_refused_under_a_right_checksum() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/model-v3/gaps.safetensors");
    let model = std::fs::read(path).unwrap();
    let (whole, tensors) =
        (ModelFile::from_bytes(&model).unwrap(), SafeTensors::deserialize(&model).unwrap());
    let is_new =
        |name: &str| ["factors.", "errors.", "fill."].iter().any(|part| name.starts_with(part));
    let new = Vec::from_iter(tensors.iter().filter(|(name, _)| is_new(name)));
    assert_eq!(new.len(), 16);
    for (name, view) in new {
        let (shape, bytes) = (view.shape().to_vec(), view.data());
        let load = |tensor| ModelFile::from_bytes(&with_tensor(&model, name, tensor));
        let starting =
            |value: f64| Some((shape.clone(), [&value.to_le_bytes(), &bytes[8..]].concat()));
        assert_eq!(load(Some((shape.clone(), bytes.into()))).unwrap(), whole, "{name}");
        let mut longer = shape.clone();
        *longer.last_mut().unwrap() += 1;
        let filler = vec![0; 8 * longer.iter().product::<usize>()];
        let deeper = Some(([&shape[..], &[1]].concat(), bytes.into()));
        for tensor in
            [None, Some((longer, filler)), deeper, starting(f64::NAN), starting(f64::INFINITY)]
        {
            assert!(matches!(load(tensor), Err(Fault::NotAModel(_))), "{name}");
        }
        // No check can tell these from the truth, but what is predicted must still be a number.
        for file in [0.0, -1.0, 1e-300, 1e300].into_iter().flat_map(|value| load(starting(value))) {
            let gaps = |i: usize, j: usize| if i == j + 1 { f64::NAN } else { 1.0 };
            let (x, known) = (Mat::from_fn(3, 7, gaps), Mat::from_fn(3, 4, gaps));
            let inputs = Inputs::from(x.as_ref()).with_categories(file.model.features.categories());
            let results =
                [file.model.predict_given(inputs, known.as_ref()), file.model.transform(inputs)];
            assert!(results.iter().flatten().all(|found| found.is_all_finite()), "{name}");
        }
    }
}

/// Whatever is read must be finite, and have a name and a label for everything.
fn read_every_way(bytes: &[u8]) {
    let file = saved(bytes);
    for header in [None, Some(true), Some(false)] {
        let options = ReadOptions {
            header,
            group_column: header.map(|_| "a".into()),
            transpose: header == Some(false) && bytes.len().is_multiple_of(2),
            ..ReadOptions::default()
        };
        let pair =
            Dataset::from_files((file.path(), &options), (file.path(), &options), Pairing::Checked);
        for table in Table::read(file.path(), &options).into_iter().chain(pair.map(|data| data.y)) {
            read_groups(file.path(), &table, Pairing::Label).ok();
            let Ok(values) = table.values() else { continue };
            assert!(values.is_all_finite() && values.nrows() * values.ncols() > 0);
            assert!(table.names().is_none_or(|names| names.len() == values.ncols()));
            assert!(table.labels().is_none_or(|labels| labels.values.len() == values.nrows()));
        }
    }
    ModelFile::load(file.path()).ok();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_makes_a_reader_panic(text in "([0-9]|[0-9]|1[.,]5|[,,,;\t ]|,|\n|\n|\r|\"|\"\"|a|id|NA|-|é|#|# |sep=|1e999){0,40}") {
        read_every_way(text.as_bytes());
    }

    #[test]
    fn no_damage_makes_a_reader_panic(kind in 0..5usize, edits in prop::collection::vec((any::<usize>(), prop_oneof![any::<u8>(), b'0'..=b'9']), 1..4)) {
        static WHOLE: std::sync::LazyLock<[Vec<u8>; 5]> = std::sync::LazyLock::new(|| {
            let array = npy("<i2", "False", "(2, 3)", &[7; 12]);
            let market = b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 2.5\n3 2 -1\n";
            let sparse = include_bytes!("../samples/csc.npz");
            [npz(&[("X.npy", array.clone())]), array, model_bytes(), market.into(), sparse.into()]
        });
        let mut bytes = WHOLE[kind].clone();
        edits.into_iter().for_each(|(place, byte)| bytes[place % WHOLE[kind].len()] = byte);
        read_every_way(&bytes);
    }
}
