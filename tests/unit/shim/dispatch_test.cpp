#include "tests/unit/shim/fixture.h"

namespace cudawatch::test {
namespace {

struct DispatchTest : Tracked {
  DispatchTest() : Tracked({}) {}

  template <class Event, class... Parts>
  void send(Event event, Parts&... parts) {
    Call call(tracker, main_thread, symbol, is_wrapped ? std::nullopt : std::optional(CUDA_SUCCESS));
    const auto innermost = [&] { trace += "driver "; };
    dispatch(call, event, innermost, parts...);
  }

  std::string trace;
};

struct Tracer {
  void before(Call&, const event::Submit&) { trace += name + "( "; }
  void before(Call&, const event::LaunchGraph&) { trace += name + "-graph( "; }
  void after(Call&, const event::Submit&) { trace += ")" + name + " "; }
  void on(const event::Other&) { trace += name + " "; }

  std::string& trace;
  std::string name;
};

struct Keeper {
  std::unique_ptr<int> before(Call&, const event::Other&) { return std::make_unique<int>(7); }
  void after(Call&, const event::Other&, std::unique_ptr<int> value) { kept = std::move(value); }

  std::unique_ptr<int> kept;
};

TEST_F(DispatchTest, EachPartEnclosesTheNext) {
  Tracer a{trace, "a"}, b{trace, "b"};
  Keeper uninterested;
  send(event::Launch(), a, uninterested, b);
  EXPECT_EQ(trace, "a( b( driver )b )a ");
}

TEST_F(DispatchTest, CallsTheHandlerForTheMostDerivedEvent) {
  Tracer a{trace, "a"};
  send(event::LaunchGraph(), a);
  EXPECT_EQ(trace, "a-graph( driver )a ");
}

TEST_F(DispatchTest, GivesAfterWhatBeforeReturned) {
  Keeper keeper;
  std::unique_ptr<Keeper> off;
  send(event::Other(), off, keeper);
  EXPECT_THAT(keeper.kept, testing::Pointee(7));
}

TEST_F(DispatchTest, AnOptionalPartGetsOnlyWrappedCallsButEveryOtherEvent) {
  std::unique_ptr<Tracer> on(new Tracer{trace, "on"}), off;
  Tracer always{trace, "always"};
  send(event::Launch(), off, on);
  EXPECT_EQ(std::exchange(trace, {}), "on( driver )on ");
  is_wrapped = false;
  send(event::Launch(), on, always);
  EXPECT_EQ(std::exchange(trace, {}), "always( driver )always ");
  publish(event::Other(), on, off, always);
  EXPECT_EQ(trace, "on always ");
}

}  // namespace
}  // namespace cudawatch::test
