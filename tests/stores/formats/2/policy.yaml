# The rules of 1-full, and those that came with rules about values.
states: [verified]
context: [user_id]
remember:
  order: {from: get_order, key: result.id, forget: change_order, within: 1d}
  refunded: {from: refund_order, key: args.order_id, sum: args.amount, within: 1d}
  said: {from: {state: user}, text: data.text}
rules:
  - {id: twice, at_most: {call: [deploy, redeploy], times: 2}}
  - {id: once-each, at_most: {call: {tool: mail, with: {to: $t}}, times: 1}}
  - {id: hourly, at_most: {call: {tool: sms, with: {to: $t}}, times: 2, within: 1h, since: {tool: unlock, with: {to: $t}}}}
  - {id: budget, at_most: {call: {tool: pay, with: {to: $t}, succeeded: true}, sum: amount, total: 0.3, within: 1h}}
  - {id: few-users, at_most: {call: {tool: profile, succeeded: true}, distinct: user, times: 3, within: 1d}}
  - {id: few-files, at_most: {call: touch, distinct: path, times: 2}}
  - {id: one-wipe, at_most: {call: {tool: wipe, with: {path: $f}}, times: 2}}
  - {id: small-writes, at_most: {call: {tool: append, with: {path: $f}, succeeded: true}, sum: size, total: 10, within: 1d}}
  - {id: read-first, before: {first: {tool: read, with: {path: $f}}, then: {tool: write, with: {path: $f}}, since: checkout}}
  - id: tested-file
    before:
      first: {tool: test_file, with: {path: $f}}
      then: {tool: ship, with: {path: $f}}
      since: {tool: edit, with: {path: $f}}
      within: 1h
  - id: staged
    before:
      first: {tool: upgrade, with: {env: staging, chart: $c, version: $v}}
      then: {tool: upgrade, with: {env: prod, chart: $c, version: $v}}
  - {id: pending, before: {first: {tool: get, with: {id: $o}, result: {status: pending}}, then: {tool: cancel, with: {id: $o}}}}
  - {id: fresh, before: {first: test, then: push, within: 10m}}
  - {id: checked, before: [verified, refund]}
  - {id: tests-before-commit, before: {first: pytest, then: git_commit, since: sed}}
  - {id: closed, finally: {call: {tool: close, with: {id: $t}}, since: {tool: open, with: {id: $t}}, within: 1d}}
  - {id: saved, finally: {call: {tool: save, with: {file_path: $f}}, since: {tool: change, with: {file_path: $f}}, within: 1d}}
  - {id: reported, finally: report}
  - {id: apart, exclusive: [backup, migrate]}
  - {id: table-apart, exclusive: [{tool: dump, with: {table: $t}}, {tool: alter, with: {table: $t}}]}
  - {id: euros, require: {tool: quote, with: {currency: EUR}}}
  - {id: reviewed, ltl: 'G(merge -> exists $u. O succeeded(review(by=$u)) & O succeeded(approve(by=$u)))'}
  - {id: linted, ltl: 'G(publish -> exists $f. O succeeded(lint(path=$f)) & O succeeded(format(path=$f)))'}
  - {id: sealed, ltl: 'G(seal(box=$b) -> G !fill(box=$b))'}
  - {id: logged-next, ltl: 'G(alarm -> X log)'}
  - {id: rare, ltl: 'called_n(reboot, <= 1)'}
  - {id: signed, never: wire, mode: ask}
  - {id: careful, never: purge, mode: warn}
  - {id: patient, never: hurry, mode: retry, retries: 2}
  - {id: shared, at_most: {call: {tool: spend, succeeded: true}, sum: amount, total: 100}, scope: project}
  - {id: shared-apart, exclusive: [reindex, compact], scope: project}
  - id: refund-fits
    let: {o: 'order[args.order_id]'}
    require: {tool: refund_order, that: 'o.user_id == context.user_id and refunded[o.id] + args.amount <= o.total'}
  - {id: named, require: {tool: invite, that: args.to in said}}
  - {id: no-loop, at_most: {call: reboot, identical: true, times: 1}}
  - {id: cooling, never: {call: deploy, after: reboot, within: 1h}}
  - {id: recent, ltl: 'G(quote -> O[1h] succeeded(test))'}
