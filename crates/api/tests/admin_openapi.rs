use std::path::Path;

#[test]
fn the_committed_openapi_document_matches_the_routes() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../control/openapi.json");
    let generated = format!("{:#}\n", weir_api::admin::openapi());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    assert!(committed == generated, "openapi.json has drifted; run UPDATE_OPENAPI=1 cargo test -p weir-api");
}
