// One libFuzzer program for all the targets. GPUWHY_FUZZ_TARGET names the one to run; without it, they are listed.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "os/console.h"
#include "os/environment.h"
#include "targets.h"

namespace {

const gpuwhy::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace gpuwhy;
  const auto& all = fuzz::targets();
  const auto found = std::ranges::find(all, os::environment_variable("GPUWHY_FUZZ_TARGET"), &fuzz::Target::name);
  if (found != all.end()) {
    chosen = &*found;
    return 0;
  }
  for (const fuzz::Target& target : all) os::print(target.name + '\n');
  std::exit(os::environment_variable("GPUWHY_FUZZ_TARGET").empty() ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string problem = chosen->run({reinterpret_cast<const char*>(data), size});
  if (problem.empty()) return 0;
  gpuwhy::os::tell(problem);
  std::abort();
}
