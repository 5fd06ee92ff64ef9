//! Every `twolayer` command in the docs runs, and prints what the docs show. Python's tests run
//! those of the studies, whose files Python simulates.

use std::path::Path;

use crate::Folder;

/// Whether two lines agree, with numbers compared to eight digits.
fn same_line(found: &str, shown: &str) -> bool {
    let close = |(a, b): (&str, &str)| {
        a == b
            || a.parse::<f64>()
                .ok()
                .zip(b.parse::<f64>().ok())
                .is_some_and(|(a, b)| (a / b - 1.0).abs() < 1e-8)
    };
    found.split(',').count() == shown.split(',').count()
        && found.split(',').zip(shown.split(',')).all(close)
}

#[test]
fn the_commands_in_the_docs_run_as_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for page in
        ["README.md", "docs/tutorial.md", "docs/commands.md", "docs/formats.md", "docs/research.md"]
    {
        let (folder, text, mut count) =
            (Folder::new(), std::fs::read_to_string(root.join(page)).unwrap(), 0);
        folder.copy_from(&root.join("docs/tutorial"));
        for block in text.split("```").skip(1).step_by(2) {
            for command in block
                .lines()
                .filter(|_| block.starts_with("sh\n"))
                .filter_map(|line| line.strip_prefix("twolayer "))
            {
                // The README's commands run at the root, and the others beside their files.
                folder.ok(&command.split(" #").next().unwrap().replace("docs/tutorial/", ""));
                count += 1;
            }
            for example in block.split("\n$ twolayer ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap();
                let found = folder.ok(command);
                let agree = found.lines().count() == shown.lines().count()
                    && found.lines().zip(shown.lines()).all(|(a, b)| same_line(a, b));
                assert!(agree, "{page}: `twolayer {command}` prints\n{found}");
                count += 1;
            }
        }
        assert!(count > 0, "{page} has no commands");
    }
}
