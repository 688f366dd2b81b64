# Between them, these rules use every kind of cell.
rules:
  - {id: twice, at_most: {call: deploy, times: 2}}
  - {id: read-first, before: {first: {tool: read, with: {path: $f}}, then: {tool: write, with: {path: $f}}, since: checkout}}
  - {id: fresh, before: {first: test, then: push, within: 10m}}
  - {id: budget, at_most: {call: {tool: pay, with: {to: $t}, succeeded: true}, sum: amount, total: 0.3, within: 1h}}
  - {id: one-user, at_most: {call: profile, distinct: user, times: 1}}
  - {id: closed, finally: {call: {tool: close, with: {id: $t}}, since: {tool: open, with: {id: $t}}, within: 1d}}
  - {id: apart, exclusive: [backup, migrate]}
  - {id: reviewed, ltl: 'G(merge -> exists $u. O succeeded(review(by=$u)) & O succeeded(approve(by=$u)))'}
  - {id: signed, never: wire, mode: ask}
  - {id: shared, at_most: {call: release, times: 1}, scope: project}
