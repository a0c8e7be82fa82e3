#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "ingest/trace/traced_gpu.h"
#include "os/background.h"
#include "os/datagram_server.h"

// PyTorch's profiler library, Kineto, asks a daemon every 5 s whether it should take a trace. This is that daemon, for
// one job. Nothing of ours runs in the job.
namespace gpuwhy::app {

// Has the processes that start after this ask the daemon in `folder`, whose path must be short and under /tmp: Kineto
// does not check that its sockets' paths fit, and newer releases write traces nowhere else.
void direct_kineto_to(const std::string& folder);

// Up to 5 s until each process next asks, 1 s for its profiler's thread to notice, and 1 s to warm up.
inline constexpr Duration kLeadTime = 7500ms;

class KinetoDaemon {
 public:
  using Traces = std::map<int, Result<ingest::trace::TracedFile>>;  // by PID

  static Result<std::unique_ptr<KinetoDaemon>> start(const std::string& folder);
  KinetoDaemon(std::string folder, std::unique_ptr<os::DatagramServer> socket);

  // Those processes that have asked for work, and so have Kineto.
  std::set<int> clients() const;

  // They all begin at the same moment, kLeadTime from now.
  void ask(const std::set<int>& pids, Duration length);

  // Those that have been written and read since the last call.
  Traces take_traces();

  // Stops answering, and reads those that are written.
  void finish();

 private:
  void answer(std::string_view request);
  void read_traces();

  std::string folder_;
  std::unique_ptr<os::DatagramServer> socket_;
  mutable std::mutex mutex_;  // of the next five
  std::set<int> clients_;
  std::set<int> to_ask_;
  std::set<int> awaited_;
  std::string settings_;
  Traces traces_;
  std::optional<os::RepeatedWork> work_;  // last, since it uses the rest
};

}  // namespace gpuwhy::app
