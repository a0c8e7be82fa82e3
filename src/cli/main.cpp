#include <string>
#include <vector>

#include "cli/commands.h"
#include "collect/sampler_main.h"
#include "os/background.h"
#include "os/console.h"

int main(int argc, char** argv) try {
  using namespace gpuwhy;
  os::share_one_heap();
  if (argc > 1 && argv[1] == collect::kSamplerArgument)
    return collect::sampler_main(std::vector<std::string>(argv + 2, argv + argc));
  const Result<int> status = cli::run_command_line({argv + 1, argv + argc});
  if (status) return *status;
  os::tell(status.error().message);
  return status.error().kind == Error::Kind::Usage ? cli::kWrongUsage : cli::kFailed;
} catch (const std::exception& problem) {
  gpuwhy::os::tell(problem.what());
  return gpuwhy::cli::kFailed;
}
