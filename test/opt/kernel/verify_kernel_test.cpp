#include "opt/kernel/verify_kernel.h"

#include <doctest/doctest.h>

#include "common/graphs.h"
#include "opt/fusion/fusion.h"

namespace detc::test {
namespace {

using Kind = Expr::Kind;

struct Case {
  void (*damage)(Kernel&);
  /// How the problem starts. Empty if the kernel stays valid.
  std::string problem;
};

/// Damages the graph's one kernel in each way.
void check_cases(const Graph& graph, const std::vector<Case>& cases) {
  const Kernel whole = fuse(graph, true).kernels.at(0);
  INFO(to_string(whole));
  CHECK_EQ(verify(whole), "");
  for (const auto& [damage, problem] : cases) {
    Kernel kernel = whole;
    damage(kernel);
    CHECK_EQ(verify(kernel).substr(0, problem.empty() ? problem.npos : problem.size()), problem);
  }
}

/// %0 = p1[i0], %1 = 2, %2 = mul %0 %1, p0[i0] = %2.
Graph doubling() { return make_graph("x i32[8]", {node("y", "mul", "'x', 2")}); }

TEST_CASE("the rules of a kernel's expressions") {
  check_cases(
      doubling(),
      {
          {[](Kernel& k) { k.exprs[2].operands[1] = 2; }, "%2: operands come before their users"},
          {[](Kernel& k) { k.exprs[0].index = Index::data(1, 8); }, "%0: operands come before"},
          {[](Kernel& k) { k.exprs[2].bits = 1; }, "%2: the fields of other kinds"},
          {[](Kernel& k) { k.exprs[1].index = 1; }, "%1: the fields of other kinds"},
          {[](Kernel& k) { k.exprs[1].bits = 1ULL << 32; }, "%1: a constant has"},
          {[](Kernel& k) { k.exprs[1] = {Kind::Position, DType::F32}; },
           "%1: a position is an integer"},
          {[](Kernel& k) { k.exprs[1] = {Kind::Within, DType::Bool}; }, "%1: a bound is a bool"},
          {[](Kernel& k) { k.exprs[1].dtype = DType::U32; },
           "%2: i32[] mul(i32[], u32[]): the operands"},
          {[](Kernel& k) { k.exprs[2].op = Op::Concat; }, "%2: the op is elementwise"},
          {[](Kernel& k) { k.exprs[2].op = Op::Philox; }, "%2: philox takes three u64"},
          {[](Kernel& k) {
             k.exprs[1].dtype = DType::F16;
             k.exprs[2] = {
                 .kind = Kind::Apply, .dtype = DType::F16, .operands = {1}, .op = Op::Neg};
           },
           "%2: only convert, bitcast and select"},
          {[](Kernel& k) { k.exprs[2].axes = 0; }, "%2: `axes` are the kernel's"},
          {[](Kernel& k) { k.exprs[0].axes = 3; }, "%0: `axes` are the kernel's"},
          {[](Kernel& k) { k.exprs[1].axes = 1; }, ""},
          {[](Kernel& k) { k.exprs[1] = {Kind::Reduce, DType::I32, {0}}; },
           "%1: only a reduction's"},
          {[](Kernel& k) { k.exprs[1] = {Kind::Product, DType::I32, {0, 0}}; }, "%1: only a dot's"},
          {[](Kernel& k) { k.exprs[1] = {Kind::Mean, DType::I32, {0}}; }, "%1: a mean is that of"},
      });
}

TEST_CASE("the rules of loads and stores") {
  check_cases(
      doubling(),
      {
          {[](Kernel& k) { k.exprs[0].parameter = 2; }, "%0: a load is from a parameter"},
          {[](Kernel& k) { k.exprs[0].parameter = 0; }, "%0: what is written is only loaded"},
          {[](Kernel& k) { k.exprs[0].index = k.axis(0) + 1; }, "%0: the index lies within"},
          {[](Kernel& k) { k.exprs[0].index = k.axis(0) / 3 + 8; }, "%0: the index lies within"},
          // The range reaches 8, and the index does not.
          {[](Kernel& k) { k.exprs[0].index = k.axis(0) % 3 + k.axis(0) / 3 * 3; }, ""},
          {[](Kernel& k) { k.exprs[0].index = assume({k.axis(0) + 1, 8}); },
           "%0: a load whose index"},
          {[](Kernel& k) {
             k.exprs[2] = k.exprs[0];
             k.exprs[2].operands = {1};
           },
           "%2: a load's guards are bools"},
          {[](Kernel& k) { k.stores[0].parameter = 1; }, "store 0: a store is to a parameter"},
          {[](Kernel& k) { k.stores[0].value = 3; }, "store 0: a store reads the kernel's"},
          {[](Kernel& k) { k.parameters[0].dtype = DType::U32; }, "store 0: the value has"},
          {[](Kernel& k) { k.stores[0].axes = 0; }, "store 0: `axes` are the kernel's"},
          {[](Kernel& k) { k.parameters[0].elements = 7; }, "store 0: the index lies within"},
          {[](Kernel& k) { k.stores.clear(); }, "p0: a parameter that is written has a store"},
      });
}

TEST_CASE("the rules of a loop") {
  check_cases(doubling(),
              {
                  {[](Kernel& k) { k.extents.push_back(1); }, "there is an extent for each"},
                  {[](Kernel& k) { k.extents = {0}; }, "no extent is 0"},
                  {[](Kernel& k) { k.parameters[0].writes = false; }, "parameter 0 is written"},
                  {[](Kernel& k) { k.order = Order::Chain; }, "only a reduction has an order"},
                  {[](Kernel& k) { k.operands = {0}; }, "only a hero without stores has operands"},
              });
}

TEST_CASE("the rules of a reduction") {
  // %0 = p1[8*i0 + i1], %1 = reduce add %0, p0[i0] = %1.
  check_cases(
      make_graph("x i32[4,8]", {node("y", "sum", "'x'", "'axes': [1]")}),
      {
          {[](Kernel& k) { k.exprs[1].operands = {0, 0}; }, "%1: a reduction takes a term"},
          {[](Kernel& k) { k.exprs[1].combine = Combine::Set; }, "%1: only a scatter takes"},
          {[](Kernel& k) { k.exprs[1].combine = Combine::Moments; }, "%1: moments are of floats"},
          {[](Kernel& k) { k.exprs[1].axes = 3; }, "%1: a reduction varies with its row alone"},
          {[](Kernel& k) { k.stores[0].value = 0; }, "store 0: one element does not get"},
      });
}

TEST_CASE("the rules of a dot") {
  // %0 = p1[...], %1 = p2[...], %2 = product %0 %1, p0[...] = %2.
  check_cases(
      make_graph("a i32[2,3] b i32[3,4]", {node("y", "matmul", "'a', 'b'")}),
      {
          {[](Kernel& k) { k.exprs[2].dtype = DType::I64; }, "%2: a product takes two operands"},
          {[](Kernel& k) { k.profile = Profile::Sm80; }, "%2: the operands are halves exactly"},
          {[](Kernel& k) { k.exprs[2].axes = 15; }, "%2: a product varies with every axis but"},
          {[](Kernel& k) { k.exprs.push_back(k.exprs[2]); }, "a dot has one product"},
          {[](Kernel& k) { k.stores[0].value = 0; }, "store 0: one element does not get"},
      });
}

TEST_CASE("the rules of a hero without stores") {
  check_cases(
      make_graph("x f32[8]", {node("y", "cumsum", "'x'", "'axis': 0")}),
      {
          {[](Kernel& k) { k.hero = Hero::TopK; }, "the node is the hero's op"},
          {[](Kernel& k) { k.operand_types[0].shape = {9}; },
           "f32[8] scan(f32[9]) add axis=0: the"},
          {[](Kernel& k) { k.stores.push_back({}); }, "the schedule writes parameter 0"},
          {[](Kernel& k) { k.parameters[0].dtype = DType::F16; }, ""},
          {[](Kernel& k) { k.parameters[0].dtype = DType::F64; }, "parameter 0 holds the node's"},
          {[](Kernel& k) { k.extents = {7}; }, "operand 0: it has its type's dtype"},
      });
}

}  // namespace
}  // namespace detc::test
