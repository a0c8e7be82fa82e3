#include "collect/sampler_wire.h"

#include "sources/demo/demo.h"
#include "store/block.h"
#include "support.h"

namespace gpuwhy {
namespace {

TEST(SamplerWire, CarriesSamplesWholeHoweverTheBytesArrive) {
  std::vector<Sample> sent = drain(*sources::open_demo("input-starved").value());
  sent[2].note("something");
  sent[3].observations.erase(sent[3].observations.begin());
  collect::SampleSender sender;
  std::string stream;
  for (Sample& sample : sent) {
    sample.span = {};  // the parent's to say
    stream += sender.message_of(sample);
  }
  collect::SampleReceiver receiver;
  std::string arrived;
  std::vector<Sample> received;
  for (const char byte : stream) {
    arrived += byte;
    if (auto sample = receiver.take(arrived).value()) received.push_back(std::move(*sample));
  }
  EXPECT_EQ(store::encode_block({received}), store::encode_block({sent}));
}

}  // namespace
}  // namespace gpuwhy
