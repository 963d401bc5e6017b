//! Tallyhold's pages for operators: the files of `web/`, embedded and served.
//!
//! The console is a program in the browser that calls the public `/v1` API with the operator's own
//! token. Pages made on the server would need a second handler for every call, and a second place
//! to get roles right. This way the console can do nothing that its token cannot, it shows only what
//! `GET /v1/session` says that the server offers, and it works through whatever forwards the API.
//! There is no cookie, so another site has nothing to ride on.
//!
//! The files are plain ES modules, served as they are written, so no Node is needed to build them.
//! `web/core/dom.js` is the only place that makes elements, and it makes text of every string. The
//! [`POLICY`] has the browser enforce that, and lets nothing load from another origin.
//!
//! The page at `/` names its files under a hash of them all, so a browser keeps them until an
//! upgrade. It lists the modules that the overview needs, so that they are fetched side by side.
//! Those of other pages come afterwards.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, File, include_dir};

/// Trusted Types with no policy makes every use of `innerHTML` and its kin an error. The one frame
/// and the one form are those of a download.
pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = blake3::Hasher::new();
    for file in files(&WEB) {
        hasher.update(file.path().as_os_str().as_encoded_bytes()).update(file.contents());
    }
    hasher.finalize().to_hex()[..12].into()
});

static PAGE: LazyLock<String> = LazyLock::new(|| {
    let modules = files(&WEB).into_iter().filter_map(|file| file.path().to_str());
    let preloads: String = modules
        .filter(|path| path.ends_with(".js") && !path.starts_with("pages/"))
        .map(|path| format!("<link rel=\"modulepreload\" href=\"./{path}\">"))
        .collect();
    let page = WEB.get_file("index.html").and_then(File::contents_utf8).expect("there is a page");
    // The addresses stay relative, so that a proxy may serve all this under a path of its own.
    page.replace("<!-- modules -->", &preloads).replace("\"./", &format!("\"console/{}/", *VERSION))
});

/// `/`, and the files that it names. They hold nothing of a ledger, so anyone may have them.
pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = async || reply("text/html; charset=utf-8", "no-cache", PAGE.as_bytes());
    Router::new().route("/", get(page)).route("/console/{version}/{*path}", get(file))
}

async fn file(Path((version, path)): Path<(String, String)>) -> Response {
    let media_type = match path.rsplit_once('.') {
        Some((_, "js")) => Some("text/javascript; charset=utf-8"),
        Some((_, "css")) => Some("text/css; charset=utf-8"),
        Some((_, "svg")) => Some("image/svg+xml"),
        _ => None,
    };
    // During an upgrade, one server of several may be asked for another's version.
    let cache = if version == *VERSION { "max-age=31536000, immutable" } else { "no-store" };
    match media_type.zip(WEB.get_file(&path)) {
        Some((media_type, file)) => reply(media_type, cache, file.contents()),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

fn reply(media_type: &'static str, cache: &'static str, body: &'static [u8]) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, cache),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (headers, body).into_response()
}

fn files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}
