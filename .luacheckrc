-- Redis runs scripts in Lua 5.1, and gives them these globals.
std = "lua51"
read_globals = { "redis", "ARGV" }
max_line_length = 100
