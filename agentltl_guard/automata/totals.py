# TEMPORARY
from agentltl_guard.automata.registers.counter import Counter as Counter
from agentltl_guard.automata.registers.ledger import Ledger as Ledger
