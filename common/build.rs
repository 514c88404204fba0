fn main() {
    // `sqlx::migrate!` embeds the folder but does not watch it for new files.
    println!("cargo:rerun-if-changed=migrations");
}
