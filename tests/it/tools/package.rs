use weir_tests::{binary, repository, tool};

use super::Folder;
use super::docs::Page;

#[test]
fn the_archive_installs_as_documented_and_needs_no_checkout() {
    // A debug build takes long to compress, so each binary is a script that runs one.
    let folder = Folder::with(&[]);
    for name in ["weir", "weir-operator", "weir-control"] {
        folder.write(&format!("built/{name}"), format!("#!/bin/sh\nexec {:?} \"$@\"\n", binary(name).get_program()));
    }
    folder.shell(&format!("chmod +x built/*; {:?} --binaries built --out .", repository("scripts/package"))).exits(0);

    let install = Page::read("docs/cli.md").block("sha256sum");
    let run = folder.shell(&format!(
        "HOME=$PWD
        {install}
        cd weir-*/
        ls ~/.local/bin
        ~/.local/bin/weir test examples
        test -s LICENSE -a -s crds/ratelimitrules.yaml -a -z \"$(find . -type l)\"
        {:?} template weir charts/weir",
        tool("helm").get_program()
    ));
    for words in ["weir\nweir-control\nweir-operator\n", "2 passed", "kind: CustomResourceDefinition"] {
        assert!(run.exits(0).contains(words), "{words}");
    }
}
