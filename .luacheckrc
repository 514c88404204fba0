std = "lua51"
read_globals = { "redis", "KEYS", "ARGV" }
-- No one script uses all of the prelude.
ignore = { "211/digits", "211/write_rules", "211/add_holders", "211/user_range", "211/read_gate" }
