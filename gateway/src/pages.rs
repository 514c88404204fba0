//! Serves a page that is embedded in the program, under a policy that lets it load nothing from elsewhere.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::Redirect;
use axum::routing::get;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// The routes of the page that `npm run build` has put in the calling crate's `web/<name>/`, under `/<name>`.
#[macro_export]
macro_rules! embedded_page {
    ($name:literal) => {
        $crate::embedded_page!($name: "index.html", "main.js", "main.css", "icon.svg", "licenses.txt")
    };
    ($name:literal: $($file:literal),+) => {
        $crate::pages::routes($name, &[$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $name, "/", $file)))),+])
    };
}

pub fn routes(name: &str, files: &[(&str, &'static str)]) -> Router {
    // The page's links are relative, so that it works behind a proxy's prefix.
    let mut router = Router::new().route(&format!("/{name}/"), get(Redirect::permanent(&format!("../{name}"))));
    for &(file, content) in files {
        let content_type = match file.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("txt") => "text/plain; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let headers = [
            (CONTENT_TYPE, content_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        let path = if file == "index.html" { format!("/{name}") } else { format!("/{name}/{file}") };
        router = router.route(&path, get((headers, content)));
    }
    router
}
