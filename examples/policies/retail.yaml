# The retail procedure of tau-bench and tau2-bench (Sierra Research, MIT licence), as rules.
#
# In a live agent, add the customer's yes, which recordings cannot replay:
#   - {id: confirmed, never: [cancel_*, modify_*, return_*, exchange_*], mode: confirm}

settings:
  failed_when: "Error*"
  read_only: [find_*, get_*, list_*, calculate, think]

remember:
  customer_id: {from: find_user_id_by_*}
  profile: {from: get_user_details, key: args.user_id}
  orders:
    from: [get_order_details, cancel_pending_order, modify_pending_order_*, return_delivered_*, exchange_delivered_*]
    key: result.order_id
  variant: {from: get_product_details, each: result.variants.values(), key: item.item_id}
  product_of:
    - {from: get_product_details, each: result.variants.keys(), key: item, value: result.product_id}
    - {from: get_order_details, each: result.items, key: item.item_id, value: item.product_id}

let:
  order: orders[args.order_id]
  original_method: order.payment_history[0].payment_method_id
  by_gift_card: args.payment_method_id.startswith("gift_card")
  balance: profile[customer_id].payment_methods[args.payment_method_id].balance

rules:
  - id: one-call-at-a-time
    ltl: G(now("*") -> !running(now("*")))
    mode: log  # two look-ups at once do no harm, so this is only reported
    why: Each step should rest on the answer to the one before.

  - id: authenticate-first
    before:
      first: find_user_id_by_*
      then: [get_user_details, get_order_details, get_product_details, cancel_*, modify_*, return_*, exchange_*]
    why: Anyone could give a user id.

  - id: own-profile
    require: {tool: [get_user_details, modify_user_address], that: args.user_id == customer_id}
    message: This profile is not the identified customer's.
    why: We help nobody else.

  - id: own-order
    require: {tool: [cancel_*, modify_pending_*, return_*, exchange_*], that: order.user_id == customer_id}
    message: This order is not the identified customer's.
    why: We help nobody else.

  - id: one-customer
    at_most: {call: [get_user_details, modify_user_address], distinct: user_id, times: 1}
    why: A conversation is with one customer.

  - id: known-changes
    only:
      - [find_*, get_*, list_*, calculate, think, transfer_to_human_agents, modify_user_address]
      - [modify_pending_order_address, modify_pending_order_payment, modify_pending_order_items, cancel_pending_order]
      - [return_delivered_order_items, exchange_delivered_order_items]
    why: Of a pending order, only the address, the payment method and the items can change.

  # Once its items have been changed an order is "pending (item modified)", which is not "pending".
  - id: pending
    require: {tool: [cancel_pending_order, modify_pending_order_*], that: order.status == "pending"}
    why: Only a pending order can still be changed.

  - id: delivered
    require: {tool: [return_delivered_*, exchange_delivered_*], that: order.status == "delivered"}
    why: Only a delivered order can be returned or exchanged.

  - id: items-change-once
    at_most:
      call: {tool: [modify_pending_order_items, exchange_delivered_order_items], with: {order_id: $o}, succeeded: true}
      times: 1
    why: An order's items can be changed only once, so they all go in one call.

  - id: cancel-reason
    require: {tool: cancel_pending_order, with: {reason: {in: [no longer needed, ordered by mistake]}}}
    why: Those are the two reasons that we accept.

  - id: another-payment-method
    require: {tool: modify_pending_order_payment, that: args.payment_method_id != original_method}
    why: The new payment method must differ from the original one.

  - id: gift-card-covers-order
    require:
      tool: modify_pending_order_payment
      that: not by_gift_card or balance >= order.payment_history[0].amount
    why: A gift card must cover the whole order.

  - id: same-product
    require:
      tool: [modify_pending_order_items, exchange_delivered_order_items]
      that: >
        len(args.item_ids) == len(args.new_item_ids)
        and all(product_of[old] == product_of[new] for old, new in zip(args.item_ids, args.new_item_ids))
    why: A shirt cannot be swapped for a shoe.

  - id: another-option
    require:
      tool: [modify_pending_order_items, exchange_delivered_order_items]
      that: all(old != new for old, new in zip(args.item_ids, args.new_item_ids))
    why: The new item must differ from the old one in some option.

  - id: available
    require:
      tool: [modify_pending_order_items, exchange_delivered_order_items]
      that: all(variant[new].available for new in args.new_item_ids)
    why: The new item must be in stock.

  - id: payment-method-given
    require:
      tool: [modify_pending_order_items, exchange_delivered_order_items]
      that: args.payment_method_id != ""
    why: The difference in price is paid or refunded with it.

  - id: gift-card-covers-difference
    let:
      paid: '{bought.item_id: bought.price for bought in order.items}'
      difference: sum(variant[new].price for new in args.new_item_ids) - sum(paid[old] for old in args.item_ids)
    require:
      tool: [modify_pending_order_items, exchange_delivered_order_items]
      that: not by_gift_card or difference <= 0 or balance >= difference
    why: A gift card must cover the difference in price.

  - id: refund-destination
    require:
      tool: return_delivered_order_items
      that: args.payment_method_id == original_method or known(balance)
    why: A refund goes to the original payment method, or to a gift card that the customer has.

examples:
  - name: two calls at once
    steps:
      - {begin: find_user_id_by_email}
      - {call: find_user_id_by_name_zip, broken: [one-call-at-a-time]}
  - name: a pending order
    steps:
      - {call: get_order_details, args: {order_id: W1}, expect: block, broken: [authenticate-first]}
      - &login {call: find_user_id_by_email, result: ann_1}
      - &profile
        call: get_user_details
        args: {user_id: ann_1}
        result: {payment_methods: {credit_card_1: {}, paypal_1: {}, gift_card_1: {balance: 5.5}}}
      - {call: get_user_details, args: {user_id: bob_2}, expect: block, broken: [own-profile, one-customer]}
      - call: get_order_details
        result: &order
          order_id: W1
          user_id: ann_1
          status: pending
          items: [{item_id: blue, product_id: shirt, price: 20.1}]
          payment_history: [{payment_method_id: credit_card_1, amount: 20.1}]
      - {call: modify_pending_order_notes, args: {order_id: W1}, expect: block, broken: [known-changes]}
      - {call: cancel_pending_order, args: {order_id: W1, reason: too slow}, expect: block, broken: [cancel-reason]}
      - call: modify_pending_order_payment
        args: {order_id: W1, payment_method_id: credit_card_1}
        expect: block
        broken: [another-payment-method]
      - call: modify_pending_order_payment
        args: {order_id: W1, payment_method_id: gift_card_1}
        expect: block
        broken: [gift-card-covers-order]
      - call: get_product_details
        result:
          product_id: shirt
          variants:
            blue: {item_id: blue, available: true, price: 20.1}
            red: {item_id: red, available: true, price: 25.6}
            gold: {item_id: gold, available: true, price: 25.61}
            grey: {item_id: grey, available: false, price: 20.1}
      - call: get_product_details
        result: {product_id: shoe, variants: {boot: {item_id: boot, available: true, price: 20}}}
      - call: modify_pending_order_items
        args: &swap {order_id: W1, item_ids: [blue], new_item_ids: [boot], payment_method_id: gift_card_1}
        expect: block
        broken: [same-product]
      - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [blue]}, expect: block, broken: [another-option]}
      - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [grey]}, expect: block, broken: [available]}
      - call: modify_pending_order_items
        args: {<<: *swap, new_item_ids: [gold]}
        expect: block
        broken: [gift-card-covers-difference]
      - call: modify_pending_order_items
        args: {<<: *swap, new_item_ids: [red], payment_method_id: ""}
        expect: block
        broken: [payment-method-given]
      - call: modify_pending_order_items
        args: &red {<<: *swap, new_item_ids: [red]}
        result: {<<: *order, status: pending (item modified)}
      - {call: modify_pending_order_items, args: *red, expect: block, broken: [pending, items-change-once]}
      - {call: cancel_pending_order, args: {order_id: W1, reason: no longer needed}, expect: block, broken: [pending]}

  - name: a return
    steps:
      - *login
      - *profile
      - {call: get_order_details, result: *order}
      - call: return_delivered_order_items
        args: &return {order_id: W1, payment_method_id: gift_card_1}
        expect: block
        broken: [delivered]
      - {call: get_order_details, result: {<<: *order, status: delivered}}
      - {call: get_order_details, result: {<<: *order, status: delivered, order_id: W2, user_id: bob_2}}
      - {call: return_delivered_order_items, args: {<<: *return, order_id: W2}, expect: block, broken: [own-order]}
      - call: return_delivered_order_items
        args: {<<: *return, payment_method_id: paypal_1}
        expect: block
        broken: [refund-destination]
      - {call: return_delivered_order_items, args: *return}
