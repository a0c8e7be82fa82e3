#include "driver.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "host.h"

namespace standin {
namespace {

// Counters start this long before the epoch, so a caller that takes a total for a difference is wrong.
constexpr double uptime_at_epoch_s = 3600;

constexpr std::array<Device, max_gpus> devices{};

std::optional<std::size_t> index_of(const Device* device) {
  for (std::size_t index = 0; index < max_gpus; ++index) {
    if (handle_of(index) == device) {
      return index;
    }
  }
  return std::nullopt;
}

// Keeps a Driver in step with the scenario file.
class ScenarioWatcher {
 public:
  void refresh(Driver& driver) {
    // A file that is rewritten in place is briefly not JSON, so that alone gets half a second's grace.
    for (int retries = 50;; --retries) {
      try {
        load_if_changed(driver);
        return;
      } catch (const SyntaxError& error) {
        if (retries == 0) {
          fail_test_setup(path_.string() + ": " + error.what());
        }
        sleep_seconds(0.01);
      } catch (const std::exception& error) {
        fail_test_setup(path_.string() + ": " + error.what());
      }
    }
  }

 private:
  static std::filesystem::path path_from_environment() {
    const char* path = std::getenv("NVML_STANDIN_SCENARIO");
    if (path == nullptr || *path == '\0') {
      fail_test_setup("NVML_STANDIN_SCENARIO is not set");
    }
    return std::filesystem::absolute(path);
  }

  void load_if_changed(Driver& driver) {
    std::ifstream file(path_);
    // The text is compared because two quick edits can share a size and a modification time.
    std::string text;
    std::getline(file, text, '\0');
    if (text_ == text) {
      return;
    }
    struct stat info{};
    if (!file.is_open() || stat(path_.c_str(), &info) != 0) {
      if (!text_) {
        throw std::runtime_error("cannot open the scenario file");
      }
      return;  // a test may remove its files before the program under test has ended
    }
    const double modified =
        static_cast<double>(info.st_mtim.tv_sec) + (static_cast<double>(info.st_mtim.tv_nsec) / 1e9);
    Scenario next = parse_scenario(text, path_.parent_path(), text_ ? driver.scenario.epoch : modified);
    if (text_) {
      // Never earlier than the last call, whose answer has to stay true.
      const double changed = std::max(driver.now, std::min(modified, unix_seconds()));
      for (std::size_t i = 0; i < std::min(next.gpus.size(), driver.scenario.gpus.size()); ++i) {
        keep_history(driver.scenario.gpus[i], changed, next.gpus[i]);
      }
    } else {
      driver.loaded = next.epoch - uptime_at_epoch_s;
    }
    driver.scenario = std::move(next);
    text_ = std::move(text);
  }

  std::filesystem::path path_ = path_from_environment();
  std::optional<std::string> text_;  // of the scenario in force
};

void log_call(const Driver& driver, std::string_view function, std::optional<std::size_t> gpu) {
  const std::string& path = driver.scenario.call_log;
  if (path.empty()) {
    return;
  }
  // One appending write for the line, so that several processes can share a log.
  std::ofstream(path, std::ios::app) << std::to_string(driver.now) + " " + std::string(function) + " " +
                                            (gpu ? std::to_string(*gpu) : "-") + "\n";
}

bool applies(const Fault& fault, std::string_view function, std::optional<std::size_t> gpu, double now) {
  return (fault.function == "*" || fault.function == function) && (!fault.gpu || fault.gpu == gpu) &&
         fault.from <= now && now < fault.until;
}

Status suffer(const Fault& fault) {
  sleep_seconds(fault.delay_s);
  if (fault.crash) {
    crash_without_core();
  }
  if (fault.hang) {
    for (;;) {
      sleep_seconds(3600);
    }
  }
  return fault.error;
}

}  // namespace

const Device* handle_of(std::size_t index) { return &devices.at(index); }

Status with_driver(const std::function<Status(Driver&)>& body) {
  struct Shared {
    std::mutex mutex;
    ScenarioWatcher watcher;
    Driver driver;
  };
  // Never destroyed: other threads may still be calling while the process exits.
  static auto& shared = *new Shared;

  const std::scoped_lock lock(shared.mutex);
  if (!shared.driver.scenario.fixed) {
    shared.watcher.refresh(shared.driver);
  }
  shared.driver.now = unix_seconds();
  shared.driver.clock_step = clock_step_seconds();
  return body(shared.driver);
}

Status enter(std::string_view function, std::optional<std::size_t> gpu) {
  std::vector<Fault> faults;
  with_driver([&](const Driver& driver) {
    log_call(driver, function, gpu);
    std::ranges::copy_if(driver.scenario.faults, std::back_inserter(faults),
                         [&](const Fault& fault) { return applies(fault, function, gpu, driver.now); });
    return Status::ok;
  });
  for (const Fault& fault : faults) {
    if (const Status status = suffer(fault); status != Status::ok) {
      return status;
    }
  }
  return Status::ok;
}

Status system_call(std::string_view function, const std::function<Status(Driver&)>& body) {
  if (const Status status = enter(function); status != Status::ok) {
    return status;
  }
  return with_driver([&](Driver& driver) { return driver.init_count > 0 ? body(driver) : Status::uninitialized; });
}

Status device_call(std::string_view function, const Device* device,
                   const std::function<Status(const Timeline&)>& body) {
  const auto index = index_of(device);
  if (const Status status = enter(function, index); status != Status::ok) {
    return status;
  }
  return with_driver([&](const Driver& driver) {
    if (driver.init_count == 0) {
      return Status::uninitialized;
    }
    if (!index || *index >= driver.scenario.gpus.size()) {
      return Status::invalid_argument;
    }
    const Timeline timeline = driver.timeline(*index);
    return driver.now >= timeline.gpu().lost_from ? Status::gpu_lost : body(timeline);
  });
}

}  // namespace standin
