# The airline procedure of tau-bench and tau2-bench (Sierra Research, MIT licence), as rules.
#
# The procedure's clock stands at 2024-05-15 15:00, so judge recordings with `--now 2024-05-15T15:00:00`.
# In a live agent, add the customer's yes, which recordings cannot replay:
#   - {id: confirmed, never: [book_reservation, cancel_reservation, update_reservation_*], mode: confirm}

settings:
  failed_when: "Error*"
  read_only: [get_*, search_*, list_*, calculate, think]

remember:
  said: {from: {state: user}, text: data.text}
  customer: {from: get_user_details, key: args.user_id}
  booking:
    from: [get_reservation_details, book_reservation, update_reservation_*]
    key: result.reservation_id
  # After a change of cabin, tau-bench's reservation still shows the old one.
  new_cabin: {from: update_reservation_flights, key: args.reservation_id, value: args.cabin}
  changes: {from: [update_reservation_flights, cancel_reservation], key: args.reservation_id, value: true}
  route:
    - {from: search_direct_flight, each: result, key: item.flight_number}
    - {from: search_onestop_flight, each: '[leg for legs in result for leg in legs]', key: item.flight_number}
    - {from: get_reservation_details, each: result.flights, key: item.flight_number}
  status: {from: get_flight_status, key: '[args.flight_number, args.date]'}

let:
  # Free bags for each passenger. The two benchmarks differ on gold members in business, so either figure passes.
  fewest_free_bags:
    regular: {basic_economy: 0, economy: 1, business: 2}
    silver: {basic_economy: 1, economy: 2, business: 3}
    gold: {basic_economy: 2, economy: 3, business: 3}
  most_free_bags:
    regular: {basic_economy: 0, economy: 1, business: 2}
    silver: {basic_economy: 1, economy: 2, business: 3}
    gold: {basic_economy: 2, economy: 3, business: 4}
  trip: booking[args.reservation_id]
  cabin: new_cabin[args.reservation_id] if args.reservation_id in new_cabin else trip.cabin
  booked_flights: set([f.flight_number, f.date] for f in trip.flights)
  keeps_flights: set([f.flight_number, f.date] for f in args.flights) == booked_flights
  # A flight's status settles whether it was flown. Where nobody asked for it, its date does.
  partly_flown: >
    any(status[f.flight_number, f.date] in ["flying", "landed"]
        if [f.flight_number, f.date] in status
        else time(f.date) + duration("1d") <= now
        for f in trip.flights)

rules:
  - id: one-call-at-a-time
    ltl: G(now("*") -> !running(now("*")))
    mode: log  # two look-ups at once do no harm, so this is only reported
    why: Each step should rest on the answer to the one before.

  - id: customer-gave-their-id
    require: {tool: [book_reservation, send_certificate], that: args.user_id in said}
    why: We act only for a customer who has identified themselves.
    fix: Ask the customer for their user id.

  - id: own-reservation
    require: {tool: [cancel_reservation, update_reservation_*], that: trip.user_id in said}
    message: The customer has not given the user id of this reservation.
    why: Only its owner can change it.

  # Booking

  - id: five-passengers
    require: {tool: book_reservation, that: 1 <= len(args.passengers) <= 5}
    why: A reservation holds at most five passengers.

  - id: passenger-details
    require:
      tool: [book_reservation, update_reservation_passengers]
      that: all(p.first_name != "" and p.last_name != "" and known(time(p.dob)) for p in args.passengers)
    why: Each passenger needs a first name, a last name and a date of birth.

  - id: payment-mix
    let:
      ids: '[p.payment_id for p in args.payment_methods]'
    require:
      tool: book_reservation
      that: >
        sum(id.startswith("certificate") for id in ids) <= 1
        and sum(id.startswith("credit_card") for id in ids) <= 1
        and sum(id.startswith("gift_card") for id in ids) <= 3
    message: These are too many payment methods of one kind.
    why: The most is one certificate, one credit card and three gift cards.

  - id: payment-on-file
    require:
      tool: book_reservation
      that: all(p.payment_id in customer[args.user_id].payment_methods.keys() for p in args.payment_methods)
    why: Only payment methods on file are safe to use.

  - id: free-bags
    let:
      level: customer[args.user_id].membership
      least: max(0, args.total_baggages - most_free_bags[level][args.cabin] * len(args.passengers))
      most: max(0, args.total_baggages - fewest_free_bags[level][args.cabin] * len(args.passengers))
    require: {tool: book_reservation, that: args.total_baggages == 0 or least <= args.nonfree_baggages <= most}
    message: '{most} of these bags are to be paid for, not {args.nonfree_baggages}.'
    why: Membership and cabin set the free bags.

  - id: bookable-flights
    require:
      tool: book_reservation
      that: >
        all(f.flight_number in route
            and time(f.date) + duration("1d") > now
            and ([f.flight_number, f.date] not in status or status[f.flight_number, f.date] == "available")
            for f in args.flights)
    why: Only a flight that we have found, and that is still available, can be booked.

  # Changing

  - id: basic-economy-is-fixed
    require: {tool: update_reservation_flights, that: cabin != "basic_economy" or keeps_flights}
    message: This reservation is in basic economy.
    why: There, only the cabin can change.

  - id: same-journey
    let:
      ends_at: trip.origin if trip.flight_type == "round_trip" else trip.destination
    require:
      tool: update_reservation_flights
      that: >
        keeps_flights
        or (route[args.flights[0].flight_number].origin == trip.origin
            and route[args.flights[-1].flight_number].destination == ends_at
            and any(route[f.flight_number].destination == trip.destination for f in args.flights))
    message: These flights leave the route {trip.origin} to {trip.destination} ({trip.flight_type}).
    why: A change keeps the journey.

  - id: cabin-fixed-once-flown
    require: {tool: update_reservation_flights, that: args.cabin == cabin or not partly_flown}
    message: Part of this trip has been flown in {cabin}.
    why: All its flights share one cabin.

  - id: change-paid-by-card
    require:
      tool: update_reservation_flights
      that: >
        args.payment_id.startswith(["gift_card", "credit_card"])
        and (any(p.payment_id == args.payment_id for p in trip.payment_history)
             or args.payment_id in customer[trip.user_id].payment_methods.keys())
    why: A change takes one gift or credit card on file.

  - id: bags-are-only-added
    require: {tool: update_reservation_baggages, that: args.total_baggages >= trip.total_baggages}
    why: Checked bags can be added, but not removed.

  - id: free-added-bags
    let:
      level: customer[trip.user_id].membership
      least: max(0, args.total_baggages - most_free_bags[level][cabin] * len(trip.passengers))
      most: max(0, args.total_baggages - fewest_free_bags[level][cabin] * len(trip.passengers))
      free_for_anyone: args.total_baggages <= fewest_free_bags.regular[cabin] * len(trip.passengers)
    require:
      tool: update_reservation_baggages
      that: >
        (free_for_anyone and args.nonfree_baggages == 0)
        or least <= args.nonfree_baggages <= max(most, trip.nonfree_baggages)
    message: '{most} of these bags are to be paid for, not {args.nonfree_baggages}.'
    why: Membership and cabin set the free bags.

  - id: same-number-of-passengers
    require: {tool: update_reservation_passengers, that: len(args.passengers) == len(trip.passengers)}
    why: Nobody can change the number of passengers.

  # Cancelling

  - id: cancellable
    require:
      tool: cancel_reservation
      that: >
        now - time(trip.created_at) <= duration("24h")
        or cabin == "business"
        or trip.insurance == "yes"
        or any(status[f.flight_number, f.date] == "cancelled" for f in trip.flights)
    message: It is over 24 hours old, uninsured, not in business, and no flight is known to be cancelled.
    why: There are no other grounds.

  - id: not-yet-flown
    require: {tool: cancel_reservation, that: not partly_flown}
    message: Part of this trip has been flown.
    why: Only a whole trip can be cancelled.
    fix: Transfer the customer to a human agent.

  # Compensation

  - id: compensation-is-earned
    require:
      tool: send_certificate
      that: >
        customer[args.user_id].membership in ["silver", "gold"]
        or any(b.user_id == args.user_id and (b.insurance == "yes" or b.cabin == "business") for b in booking.values())
    why: Certificates are for silver and gold members, and for trips that are insured or in business.

  - id: compensation-amount
    let:
      trips: '[b for b in booking.values() if b.user_id == args.user_id]'
      # tau-bench has no tool for a flight's status, so only a status that was looked up can speak against the claim.
      for_cancelled_flight: >
        any(args.amount == 100 * len(b.passengers)
            and any([f.flight_number, f.date] not in status or status[f.flight_number, f.date] == "cancelled"
                    for f in b.flights)
            for b in trips)
      for_delayed_flight: >
        any(args.amount == 50 * len(b.passengers) and b.reservation_id in changes for b in trips)
    require: {tool: send_certificate, that: for_cancelled_flight or for_delayed_flight}
    message: No known reservation earns ${args.amount}.
    why: A passenger gets $100 for a cancelled flight, or $50 for a delay that led to a change.
    fix: Never change a reservation just for this.

examples:
  - name: a booking
    now: "2024-05-15T15:00:00"
    steps:
      - {call: send_certificate, args: {user_id: ann_1, amount: 100}, expect: block,
         broken: [customer-gave-their-id, compensation-is-earned, compensation-amount]}
      - &hello {observe: user, data: {text: "Hello, my id is ann_1."}}
      - &profile
        call: get_user_details
        args: {user_id: ann_1}
        result: {membership: silver, payment_methods: {credit_card_1: {}, certificate_1: {}, certificate_2: {}}}
      - &search
        call: search_direct_flight
        result:
          - {flight_number: F2, origin: JFK, destination: SEA}
          - {flight_number: F3, origin: JFK, destination: LAX}
      - begin: book_reservation
        args: &booking
          user_id: ann_1
          cabin: economy
          flights: [{flight_number: F2, date: "2024-05-20"}]
          passengers: [&ann {first_name: Ann, last_name: Lee, dob: "1990-04-05"}]
          payment_methods: [{payment_id: credit_card_1}]
          total_baggages: 3
          nonfree_baggages: 1
      - {call: think, broken: [one-call-at-a-time]}
      - {end: book_reservation}
      - {call: book_reservation, args: {<<: *booking, nonfree_baggages: 0}, expect: block, broken: [free-bags]}
      - call: book_reservation
        args: {<<: *booking, passengers: [*ann, *ann, *ann, *ann, *ann, *ann], nonfree_baggages: 0}
        expect: block
        broken: [five-passengers]
      - call: book_reservation
        args: {<<: *booking, passengers: [{first_name: Ann, last_name: Lee}]}
        expect: block
        broken: [passenger-details]
      - call: book_reservation
        args: {<<: *booking, payment_methods: [{payment_id: certificate_1}, {payment_id: certificate_2}]}
        expect: block
        broken: [payment-mix]
      - call: book_reservation
        args: {<<: *booking, payment_methods: [{payment_id: credit_card_9}]}
        expect: block
        broken: [payment-on-file]
      - call: book_reservation
        args: {<<: *booking, flights: [{flight_number: F9, date: "2024-05-20"}]}
        expect: block
        broken: [bookable-flights]

  - name: changes to a trip in basic economy
    now: "2024-05-15T15:00:00"
    steps:
      - *hello
      - *profile
      - *search
      - call: get_reservation_details
        result: &trip
          reservation_id: R1
          user_id: ann_1
          origin: JFK
          destination: SEA
          flight_type: one_way
          cabin: basic_economy
          flights: [{flight_number: F1, date: "2024-05-20", origin: JFK, destination: SEA}]
          passengers: [*ann]
          payment_history: [{payment_id: credit_card_1}]
          created_at: "2024-05-10T09:00:00"
          insurance: "no"
          total_baggages: 1
          nonfree_baggages: 0
      - {call: cancel_reservation, args: {reservation_id: R1}, expect: block, broken: [cancellable]}
      - call: update_reservation_flights
        args: &change
          {reservation_id: R1, cabin: economy, payment_id: credit_card_1, flights: [{flight_number: F2, date: "2024-05-21"}]}
        expect: block
        broken: [basic-economy-is-fixed]
      - call: update_reservation_flights
        args: {<<: *change, flights: [{flight_number: F1, date: "2024-05-20"}]}
        result: *trip
      - call: update_reservation_flights
        args: {<<: *change, flights: [{flight_number: F3, date: "2024-05-21"}]}
        expect: block
        broken: [same-journey]
      - call: update_reservation_flights
        args: {<<: *change, payment_id: certificate_1}
        expect: block
        broken: [change-paid-by-card]
      - {call: update_reservation_flights, args: *change, result: *trip}
      - call: update_reservation_baggages
        args: {reservation_id: R1, total_baggages: 0, nonfree_baggages: 0}
        expect: block
        broken: [bags-are-only-added]
      - call: update_reservation_baggages
        args: {reservation_id: R1, total_baggages: 3, nonfree_baggages: 0}
        expect: block
        broken: [free-added-bags]
      - call: update_reservation_passengers
        args: {reservation_id: R1, passengers: [*ann, *ann]}
        expect: block
        broken: [same-number-of-passengers]
      - {call: send_certificate, args: {user_id: ann_1, amount: 150}, expect: block, broken: [compensation-amount]}
      - {call: send_certificate, args: {user_id: ann_1, amount: 50}}

  - name: a trip that has begun, and somebody else's
    now: "2024-05-21T15:00:00"
    steps:
      - *hello
      - {call: get_reservation_details, result: {<<: *trip, cabin: business}}
      - {call: cancel_reservation, args: {reservation_id: R1}, expect: block, broken: [not-yet-flown]}
      - call: update_reservation_flights
        args: {<<: *change, flights: [{flight_number: F1, date: "2024-05-20"}]}
        expect: block
        broken: [cabin-fixed-once-flown]
      - {call: get_flight_status, args: {flight_number: F1, date: "2024-05-20"}, result: cancelled}
      - {call: get_reservation_details, result: {<<: *trip, reservation_id: R2, user_id: bob_2}}
      - {call: cancel_reservation, args: {reservation_id: R2}, expect: block, broken: [own-reservation]}
      - {call: cancel_reservation, args: {reservation_id: R1}}
