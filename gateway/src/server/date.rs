//! The `Date` header. Clients count down by it, so it follows the ledger's clock, which hyper's would not.

use std::cell::RefCell;

use axum::http::HeaderValue;
use firstcome_common::time;

pub(super) fn with_value<T>(take: impl FnOnce(&HeaderValue) -> T) -> T {
    thread_local!(static LAST: RefCell<(i64, HeaderValue)> = const { RefCell::new((0, HeaderValue::from_static(""))) });
    let now = time::now();
    LAST.with_borrow_mut(|last| {
        if last.0 != now.timestamp() {
            *last = (now.timestamp(), httpdate::fmt_http_date(now.into()).try_into().expect("it is printable"));
        }
        take(&last.1)
    })
}
