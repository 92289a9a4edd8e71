//! The admin UI's files, which `build.rs` makes.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$OUT_DIR/ui/dist");

/// The names in this folder hold a hash of their content.
const HASHED: &str = "assets/";

/// A file, or else the page, whose own router then reads the path.
pub async fn serve(uri: Uri) -> Response {
    let path = uri.path().trim_start_matches('/');
    // A page in place of a script or of JSON would hide the mistake from whoever asked.
    let may_be_page = !path.starts_with(HASHED) && !path.starts_with("api/");
    let Some(file) = FILES.get_file(path).or_else(|| FILES.get_file("index.html").filter(|_| may_be_page)) else {
        return (StatusCode::NOT_FOUND, "Not found\n").into_response();
    };
    let caching = if path.starts_with(HASHED) { "public, max-age=31536000, immutable" } else { "no-cache" };
    let kind = mime_guess::from_path(file.path()).first_raw().unwrap_or("application/octet-stream");
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, caching)], file.contents()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn get(path: &str) -> (u16, Option<String>, String) {
        let response = serve(path.parse().unwrap()).await;
        let header = |name| response.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
        (response.status().as_u16(), header(CACHE_CONTROL), header(CONTENT_TYPE).unwrap())
    }

    #[tokio::test]
    async fn a_deep_link_gets_the_page_which_is_never_used_stale() {
        for path in ["/", "/overrides/7", "/rules/default/api.v2"] {
            assert_eq!(get(path).await, (200, Some("no-cache".into()), "text/html".into()), "{path}");
        }
    }

    #[tokio::test]
    async fn the_script_that_the_page_names_is_cached_for_good() {
        let page = FILES.get_file("index.html").unwrap().contents_utf8().unwrap();
        let script = page.split('"').find(|part| part.ends_with(".js")).unwrap();
        let forever = Some("public, max-age=31536000, immutable".into());
        assert_eq!(get(script).await, (200, forever, "text/javascript".into()));
    }

    #[tokio::test]
    async fn a_missing_script_or_api_is_not_found_and_not_cached() {
        for path in ["/assets/index-gone.js", "/api/v2/rules"] {
            let (status, caching, _) = get(path).await;
            assert_eq!((status, caching), (404, None), "{path}");
        }
    }
}
