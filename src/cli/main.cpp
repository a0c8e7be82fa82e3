#include <string>
#include <vector>

#include "base/background.h"
#include "base/console.h"
#include "cli/commands.h"
#include "collect/sampler_main.h"

int main(int argc, char** argv) try {
  using namespace gpuwhy;
  share_one_heap();
  if (argc > 1 && argv[1] == kSamplerArgument) return sampler_main(std::vector<std::string>(argv + 2, argv + argc));
  const Result<int> status = run_command_line({argv + 1, argv + argc});
  if (status) return *status;
  tell(status.error().message);
  return status.error().kind == Error::Kind::Usage ? kWrongUsage : kFailed;
} catch (const std::exception& problem) {
  gpuwhy::tell(problem.what());
  return gpuwhy::kFailed;
}
