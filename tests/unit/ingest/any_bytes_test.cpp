#include <random>

#include "../../fuzz/targets.h"
#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "support.h"

namespace gpuwhy {
namespace {

// The same on every run and every standard library, so that a failure can be had again.
class Mutator {
 public:
  explicit Mutator(std::vector<std::string> seeds) : seeds_(std::move(seeds)) {}

  std::string next() {
    std::string text = seeds_[below(seeds_.size())];
    for (size_t edits = 1 + below(4); edits > 0 && !text.empty(); --edits) edit(text);
    return text;
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }

  void edit(std::string& text) {
    constexpr std::array kTokens{"-1", "1e308", "nan", "99999999999999999999", "N/A", "\n", "\"", "{", "[", ",", "<",
                                 "|",  "0",     "\xFF"};
    const size_t at = below(text.size());
    const size_t length = 1 + below(40);
    const size_t digit = std::min(text.find_first_of("0123456789", at), text.size());
    switch (below(6)) {
      case 0:
        text.resize(at);
        break;
      case 1:
        text.erase(at, length);
        break;
      case 2:
        text.insert(below(text.size()), text.substr(at, length * 8));
        break;
      case 3:
        text[at] = static_cast<char>(below(256));
        break;
      default:
        text.replace(digit, text.find_first_not_of("0123456789.", digit) - digit, kTokens[below(kTokens.size())]);
    }
  }

  std::vector<std::string> seeds_;
  std::mt19937 random_{1};
};

std::vector<std::string> seeds_for(const std::string& target) {
  std::vector<std::string> names;
  for (const char* folder : {"logs/", "fuzz/seeds/"}) {
    for (const std::string& name :
         os::list_folder(sprint("{}/{}", os::environment_variable("GPUWHY_TESTS_DIR"), folder)))
      names.push_back(folder + name);
  }
  std::ranges::sort(names);
  const auto is_its_own = [&](const std::string& name) { return contains(name, "/" + target + "."); };
  const bool has_its_own = std::ranges::any_of(names, is_its_own);
  std::erase_if(names,
                [&](const std::string& name) { return has_its_own ? !is_its_own(name) : !name.starts_with("logs/"); });
  std::vector<std::string> seeds;
  seeds.reserve(names.size());
  for (const std::string& name : names)
    seeds.push_back(os::read_file(sprint("{}/{}", os::environment_variable("GPUWHY_TESTS_DIR"), name)).value());
  return seeds;
}

class AnyBytes : public testing::TestWithParam<size_t> {};

TEST_P(AnyBytes, GiveAnErrorOrSoundSamples) {
  constexpr int kMutations = 60;
  const fuzz::Target& target = fuzz::targets()[GetParam()];
  const std::vector<std::string> seeds = seeds_for(target.name);
  ASSERT_FALSE(seeds.empty());
  Mutator mutator(seeds);
  for (int round = 0; round < kMutations; ++round) {
    const std::string bytes = mutator.next();
    ASSERT_EQ(target.run(bytes), "") << bytes;
  }
}

INSTANTIATE_TEST_SUITE_P(Parsers, AnyBytes, testing::Range<size_t>(0, fuzz::targets().size()),
                         [](const auto& test) { return replaced(fuzz::targets()[test.param].name, "-", "_"); });

}  // namespace
}  // namespace gpuwhy
