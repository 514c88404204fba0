-- Returns the time in milliseconds, on the server that has the gate or will have it.
return now_in_millis()
