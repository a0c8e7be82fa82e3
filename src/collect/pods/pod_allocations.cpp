#include "collect/pods/pod_allocations.h"

#include <sys/un.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "base/safe_text.h"
#include "collect/pods/device_ids.h"
#include "collect/pods/pod_names.h"
#include "net/grpc.h"
#include "os/background.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {
namespace {

constexpr const char* kUsualFolder = "/var/lib/kubelet/pod-resources";
constexpr Duration kAskEvery = 5s;
constexpr Duration kPatience = 10s;
// How long a short watch is drawn out for the first answer.
constexpr Duration kFirstAnswerWithin = 3s;
// Long enough for a restart of the kubelet, which leaves the pods running.
constexpr Duration kAnswerHoldsFor = 60s;
constexpr size_t kMostNotes = 8;

struct News {
  std::shared_ptr<const std::vector<Pod>> pods;  // of the last good answer
  Time listed_at;
  std::string problem;  // with the last call, if the user should hear of it
  bool tried = false;
};

class PodAllocations final : public SideReader {
 public:
  PodAllocations(std::string socket, const LiveOptions& options, const os::Clock& clock, std::string host)
      : socket_(std::move(socket)),
        asked_for_(!options.kubelet_socket.empty()),
        sysroot_(options.sysroot),
        host_(std::move(host)),
        clock_(clock),
        opened_at_(clock.now()),
        namer_(clock, options.sysroot),
        work_([this](const std::atomic<bool>& stopping) { return ask(stopping); }) {}

  void read(Sample& sample) override {
    const News news = latest();
    const bool overdue = !news.tried && clock_.now() - opened_at_ >= kFirstAnswerWithin;
    settled_ = news.tried || overdue;
    if (overdue || !news.problem.empty()) {
      note_once(sample, sprint("Pods' GPUs could not be read from the kubelet at {}: {}.", printable(socket_),
                               overdue ? "it is slow to answer" : news.problem));
    }
    if (!news.pods || sample.time - news.listed_at > kAnswerHoldsFor) return;
    add_allocations(sample, *news.pods);
    namer_.name(sample, *news.pods, news.listed_at);
  }

  bool settled() const override { return settled_; }

 private:
  News latest() {
    const std::scoped_lock lock(mutex_);
    return news_;
  }

  Result<std::vector<Pod>> list_pods(const std::atomic<bool>& stopping) {
    if (socket_.size() >= sizeof(sockaddr_un::sun_path)) return fail("the path is too long for a socket");
    // Only root may use it, and most users have no need to. It is also gone while the kubelet restarts.
    if (access(socket_.c_str(), W_OK) != 0) return fail(Error{asked_for_ ? os::system_error_text() : ""});
    if (!client_) {
      auto client = net::HttpClient::open();
      if (!client) return fail(client.error());
      client_ = std::move(*client);
    }
    return net::call_grpc(*client_, {socket_, "/v1.PodResourcesLister/List", "", kPatience, &stopping})
        .and_then(parse_pod_resources);
  }

  Duration ask(const std::atomic<bool>& stopping) {
    const Time asked_at = clock_.now();
    auto pods = list_pods(stopping);
    const std::scoped_lock lock(mutex_);
    news_.tried = true;
    news_.problem = pods ? std::string() : pods.error().message;
    if (pods) {
      news_.pods = std::make_shared<const std::vector<Pod>>(std::move(*pods));
      news_.listed_at = asked_at;
    }
    return kAskEvery;
  }

  void add_allocations(Sample& sample, const std::vector<Pod>& pods) {
    std::vector<EntityPtr> devices;
    for (const Observation& observation : sample.observations) {
      if (is_device(*observation.entity)) devices.push_back(observation.entity);
    }
    std::set<std::string> added;  // a pod may have several replicas of one GPU
    for (const Pod& pod : pods) {
      for (const PodDevice& device : pod.devices) {
        const DeviceMatch match = match_device(device, devices, sysroot_);
        if (match.ambiguous) {
          note_once(sample,
                    "Some pods' GPUs are left out: NVIDIA's DRA driver names a GPU by its index or by its minor "
                    "number, depending on its release, and here the two differ.");
        }
        if (!match.device) continue;
        Entity allocation{.kind = EntityKind::Allocation,
                          .id = sprint("{}/given-to/{}/{}", match.device->id, pod.space, pod.name),
                          .host = host_,
                          .name = device.resource,
                          .gpu = match.device->id,
                          .belongs_to = {.pod = pod.name, .pod_namespace = pod.space}};
        if (!match.part.empty()) allocation.details.emplace_back("part", match.part);
        if (!device.container.empty()) allocation.details.emplace_back("container", device.container);
        if (added.insert(allocation.id).second) sample.observe(share(std::move(allocation)));
      }
    }
  }

  void note_once(Sample& sample, const std::string& text) {
    if (noted_.size() < kMostNotes && noted_.insert(text).second) sample.note(text);
  }

  std::string socket_;
  bool asked_for_;
  std::string sysroot_;
  std::string host_;
  os::Clock clock_;
  Time opened_at_;
  PodNamer namer_;
  std::set<std::string> noted_;
  bool settled_ = false;                     // as of the last sample, which is what a short watch ends with
  std::unique_ptr<net::HttpClient> client_;  // the thread's alone
  std::mutex mutex_;
  News news_;
  os::RepeatedWork work_;  // last, so that it starts after the rest and stops before it
};

}  // namespace

std::unique_ptr<SideReader> open_pod_allocations(const LiveOptions& options, const os::Clock& clock,
                                                 const std::string& host) {
  if (!options.focus.needs_any({Metric::ProcessCount})) return nullptr;
  std::string socket = options.kubelet_socket;
  for (const std::string& folder : {options.sysroot + kUsualFolder, std::string(kUsualFolder)}) {
    if (socket.empty() && os::path_exists(folder)) socket = folder + "/kubelet.sock";
  }
  return socket.empty() ? nullptr : std::make_unique<PodAllocations>(socket, options, clock, host);
}

}  // namespace gpuwhy::collect
