"""A bare stdio server for tests of the wire. It writes a request's `reply` member back, after the line it received."""

import json
import sys

for line in sys.stdin:
    print(json.dumps({"method": "received", "params": {"line": line}}), flush=True)
    request = json.loads(line)
    if "exit" in request:
        sys.exit(request["exit"])
    if "reply" in request:
        print(json.dumps({"id": request["id"], **request["reply"]}, separators=(" , ", " : ")), flush=True)
