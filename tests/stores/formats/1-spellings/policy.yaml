# In snapshot.json, each of wipe, append, upload, touch, read and change was called with the path "a" and then with
# "./a", always with the size 4.
rules:
  - {id: wipes, at_most: {call: {tool: wipe, with: {path: $f}}, times: 3}}
  - {id: appends, at_most: {call: {tool: append, with: {path: $f}}, sum: size, total: 10}}
  - {id: uploads, at_most: {call: {tool: upload, with: {path: $f}}, sum: size, total: 10, within: 1h}}
  - {id: touches, at_most: {call: touch, distinct: path, times: 2, within: 1h}}
  - {id: read-first, before: {first: {tool: read, with: {path: $f}}, then: {tool: write, with: {path: $f}}, within: 1h}}
  - {id: saved, finally: {call: {tool: save, with: {path: $f}}, since: {tool: change, with: {path: $f}}, within: 1d}}
