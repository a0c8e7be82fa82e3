#include "app/run/kineto_daemon.h"

#include <array>
#include <cstring>

#include "base/sprint.h"
#include "ingest/trace/readers.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::app {
namespace {

constexpr size_t kMostClients = 4096;

// The messages are these structures as they lie in memory.
struct Header {
  uint64_t body_size = 0;
  std::array<char, 32> type{};
};

// The body of a "req". The PIDs of the process's ancestors follow its own.
struct Request {
  int32_t accepts = 0;
  int32_t pid_count = 0;
  int64_t slurm_job = 0;
  int32_t pid = 0;
};

constexpr int32_t kAcceptsATrace = 2;  // it is clear while the job's own torch.profiler is running

Result<ingest::trace::TracedFile> read_written_trace(const std::string& path) {
  using namespace ingest::trace;
  return os::Input::open_to_its_end(path)
      .and_then([](std::unique_ptr<os::Input> input) { return read_trace(TraceFormat::Pytorch, std::move(input), ""); })
      .and_then(measure);
}

}  // namespace

void direct_kineto_to(const std::string& folder) {
  os::set_environment_variable("KINETO_USE_DAEMON", "1");
  os::set_environment_variable("KINETO_IPC_SOCKET_DIR", folder);
  os::set_environment_variable("KINETO_ONDEMAND_TRACE_DIR", folder);
}

Result<std::unique_ptr<KinetoDaemon>> KinetoDaemon::start(const std::string& folder) {
  return os::DatagramServer::listen(folder + "/dynolog").map([&](std::unique_ptr<os::DatagramServer> socket) {
    return std::make_unique<KinetoDaemon>(folder, std::move(socket));
  });
}

KinetoDaemon::KinetoDaemon(std::string folder, std::unique_ptr<os::DatagramServer> socket)
    : folder_(std::move(folder)), socket_(std::move(socket)) {
  work_.emplace([this](const std::atomic<bool>& /*stopping*/) {
    if (const auto request = socket_->receive(250ms)) {
      answer(*request);
    } else {
      read_traces();
    }
    return Duration{};
  });
}

void KinetoDaemon::answer(std::string_view request) {
  Header header;
  Request asked;
  if (request.size() < sizeof header) return;
  std::memcpy(&header, request.data(), sizeof header);
  std::memcpy(static_cast<void*>(&asked), request.data() + sizeof header,
              std::min(sizeof asked, request.size() - sizeof header));
  const std::string_view type(header.type.data(), strnlen(header.type.data(), header.type.size()));
  // The answer to a "ctxt" is how many processes share the GPU, which only Kineto's counters need.
  std::string body = type == "ctxt" ? std::string("\1\0\0\0", 4) : "";
  if (type == "req") {
    const std::lock_guard lock(mutex_);
    if (clients_.size() < kMostClients) clients_.insert(asked.pid);
    if ((asked.accepts & kAcceptsATrace) != 0 && to_ask_.erase(asked.pid) > 0) body = settings_;
  }
  header.body_size = body.size();
  socket_->reply(std::string(reinterpret_cast<const char*>(&header), sizeof header) + body);
}

std::set<int> KinetoDaemon::clients() const {
  const std::lock_guard lock(mutex_);
  return clients_;
}

void KinetoDaemon::ask(const std::set<int>& pids, Duration length) {
  const auto start = (os::wall_time() + kLeadTime).time_since_epoch();
  const std::lock_guard lock(mutex_);
  to_ask_ = awaited_ = pids;
  settings_ = sprint(
      "ACTIVITIES_LOG_FILE={}/"
      "trace.json\nPROFILE_START_TIME={}\nACTIVITIES_DURATION_MSECS={}\nACTIVITIES_WARMUP_PERIOD_SECS=1\n",
      folder_, start / 1ms, length / 1ms);
}

// Kineto adds the PID to the name, and gives the file that name only once it is whole.
void KinetoDaemon::read_traces() {
  std::unique_lock lock(mutex_);
  for (const int pid : std::set(awaited_)) {
    const std::string path = sprint("{}/trace_{}.json", folder_, pid);
    if (!os::path_exists(path)) continue;
    lock.unlock();
    auto trace = read_written_trace(path);
    os::remove_file(path);
    lock.lock();
    awaited_.erase(pid);
    traces_.emplace(pid, std::move(trace));
  }
}

KinetoDaemon::Traces KinetoDaemon::take_traces() {
  const std::lock_guard lock(mutex_);
  return std::exchange(traces_, {});
}

void KinetoDaemon::finish() {
  work_.reset();
  read_traces();
}

}  // namespace gpuwhy::app
