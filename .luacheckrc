std = "lua51"
read_globals = { "redis", "cjson", "KEYS", "ARGV" }
-- No one script uses all of the prelude.
ignore = {
  "211/digits", "211/add_holders", "211/user_range", "211/enter_gate", "211/denial_for_all", "211/room_in",
  "211/unpublished_sequence", "211/read_gate", "211/reply", "211/add_buckets", "211/add_to_outbox",
}
