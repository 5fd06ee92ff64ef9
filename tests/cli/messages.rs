//! Help and errors, word for word.

use crate::Folder;

#[test]
fn help() {
    let (folder, commands) = (
        Folder::new(),
        [
            "",
            "fit",
            "predict",
            "transform",
            "score",
            "evaluate",
            "significance",
            "inspect",
            "simulate",
            "egen",
        ],
    );
    insta::assert_snapshot!(
        commands.map(|command| folder.ok(&format!("{command} -h"))).join("\n\n")
    );
}

#[test]
fn errors_name_their_cause() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv -o model --method ridge");
    let model = std::fs::read(folder.path("model")).unwrap();
    let version =
        model.windows(18).position(|bytes| bytes == br#"format_version\":2"#).unwrap() + 17;
    let huge = format!(
        "{:<117}\n",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000, 1000000), }"
    );
    let files: [(&str, &[u8]); 17] = [
        ("short", &model[..model.len() - 8]),
        ("newer", &[&model[..version], b"7", &model[version + 1..]].concat()),
        ("huge.npy", &[b"\x93NUMPY\x01\x00\x76\x00", huge.as_bytes()].concat()),
        ("missing.csv", b"a,b,y\r\n\r\n1,NA,3\r\n4,NA,6\r\n2,,7\r\n"),
        ("gap.csv", b"x6,x5,x4,x3,x2,x1\r\n\r\n1,2,3,4,5,6\r\n4,NA,6,1,2,3\r\n"),
        ("cut.mtx", b"%%MatrixMarket matrix coordinate real general\n2 6 3\n1 1 0.5\n"),
        ("word.csv", b"a,b,y\n1,2,3\n4,5,six\n7,8,9\n"),
        ("ragged.csv", b"a,b,y\n1,2,3\n4,5\n7,8,9\n"),
        ("total.csv", b"id,a,y\ns1,1,2\ns2,3,4\nTotal,4,6\n"),
        ("units.csv", b"a,b,y\nmm,kg,s\n1,2,3\n4,5,6\n"),
        ("thousands.csv", b"a\ty\n1,250\t2\n3,500\t4\n"),
        ("commas.csv", b"1,5\n2,25\n3,75\n"),
        ("numbered.csv", b"0,1,2,3,4,5\n.3,.1,.4,.1,.5,.9\n.2,.6,.5,.3,.5,.8\n"),
        ("first.csv", b"id,a\ns1,1\ns2,2\ns3,4\n"),
        ("second.csv", b"id,y\ns1,1\ns3,2\ns2,4\n"),
        ("two.csv", b"a,y\n1,2\n3,5\n"),
        ("empty.csv", b""),
    ];
    files.into_iter().for_each(|(name, contents)| folder.write(name, contents));
    let commands = [
        "fit missing.csv --targets y -o m",
        "predict model gap.csv",
        "predict model x.csv --known two.csv",
        "predict model cut.mtx",
        "fit word.csv --targets y -o m",
        "fit ragged.csv --targets y -o m",
        "fit total.csv --targets y -o m",
        "fit units.csv --targets y -o m",
        "fit thousands.csv --targets y -o m",
        "fit commas.csv commas.csv -o m",
        "fit first.csv second.csv -o m",
        "fit x.csv first.csv -o m",
        "fit two.csv --targets y -o m",
        "fit two.csv --targets z -o m",
        "fit two.csv --targets y,y -o m",
        "fit empty.csv y.csv -o m",
        "fit huge.npy y.csv -o m",
        "fit x.csv -o m",
        "fit x.csv y.csv -o y.csv",
        "fit x.csv y.csv -o m --groups site",
        "fit x.csv y.csv -o m --rank 2",
        "fit x.csv y.csv -o m --lambda 1",
        "fit x.csv y.csv -o m --method ridge --lambda 0,5",
        "fit x.csv y.csv -o m --method ridge --lambda nan",
        "fit x.csv y.csv -o m --method reduced-rank --rank 4",
        "fit x.csv y.csv -o m --method criterion --lambda 0",
        "evaluate x.csv y.csv --folds 41",
        "evaluate x.csv y.csv --split forward --repeats 2",
        "predict model y.csv",
        "predict model numbered.csv",
        "predict model x.csv -o out.xlsx",
        "predict x.csv x.csv",
        "predict short x.csv",
        "predict newer x.csv",
        "simulate --out . --setting example-2 --features 3",
        "egen --inputs 3 --outputs 2 --hidden 3 --samples 100 --noise-sd 1",
    ];
    let transcript = commands.map(|command| {
        let output = folder.run(command);
        assert!(output.stdout.is_empty(), "{command}");
        format!(
            "$ twolayer {command}\n{}[exit {}]\n",
            String::from_utf8_lossy(&output.stderr),
            output.status.code().unwrap()
        )
    });
    insta::assert_snapshot!(transcript.join("\n"));
}

#[test]
fn a_job_beyond_any_memory_is_refused_with_its_size() {
    let output = Folder::new().run("simulate --out . --samples 4000000000 --features 1000000");
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("needs about 64064008.2 GB"),
        "{output:?}"
    );
}
