//! SQL that finds coupons by their user. Both indexes on users begin with the campaign's generation, so a query
//! that leaves it out reads all of them.

/// `FROM` and `WHERE` for one user's coupons in one campaign. Both are SQL expressions.
macro_rules! from_coupons_of {
    ($user:literal, $campaign:literal) => {
        concat!(
            " FROM coupons WHERE generation = (SELECT generation FROM campaigns WHERE id = ",
            $campaign,
            ") AND (user_id, campaign) = (",
            $user,
            ", ",
            $campaign,
            ")"
        )
    };
}
pub(crate) use from_coupons_of;

/// Up to $5 coupons within a [`crate::access::Scope`], in order: one probe for each generation.
macro_rules! select_within_scope {
    ($columns:expr) => {
        concat!(
            "SELECT own.* FROM generate_series(0, (SELECT max(generation) FROM campaigns)) asked, LATERAL (SELECT ",
            $columns,
            " FROM coupons",
            $crate::access::within_scope!(),
            " AND generation = asked ORDER BY campaign, request_key LIMIT $5
             ) own ORDER BY campaign, request_key LIMIT $5"
        )
    };
}
pub(crate) use select_within_scope;

/// For a new coupon of the campaign $1.
macro_rules! generation {
    () => {
        "(SELECT coalesce((SELECT generation FROM campaigns WHERE id = $1), open_generation()))"
    };
}
pub(crate) use generation;
