-- Makes the calls that some services bar in scripts. Returns {the replication section of INFO, the time}.
return { redis.call('INFO', 'replication'), now_in_millis() }
