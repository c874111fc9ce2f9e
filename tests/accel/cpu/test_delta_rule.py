"""The native gated delta rule equals the reference kernel."""

from tests.accel.tracing import TAILS, needs_engine, programs

pytestmark = needs_engine


@programs(15)
def test_any_sizes_gates_and_groups_of_queries(net):
    batch, length = net.size(1, 2), net.size(1, 3, 9, 70, least=0)
    heads, group, size, width = net.number(1, 3), net.pick(1, 1, 2), net.pick(1, 4, 9, 16), net.pick(*TAILS)
    # Keys shorter than 1 and gates below 1 keep the state from growing, as they do in a model.
    key = net.call("mul.Scalar_out", net.operand([batch, heads, length, size]), 0.5 / size**0.5)
    decay = net.call("sigmoid", net.operand([batch, heads, length, *net.pick([], [size])]))
    beta = net.call("sigmoid", net.operand([batch, heads, length]))
    net.maybe_specials()
    query, value = net.operand([batch, heads * group, length, size]), net.operand([batch, heads, length, width])
    state = net.operand([batch, heads, size, width])
    results = net.call("llama::gated_delta_rule.out", query, key, value, decay, beta, state, outs=2)
    net.check(*net.pick(results, results[:1], results[1:]), tolerance=1e-5)
