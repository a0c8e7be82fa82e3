#include "app/history/keeper.h"

#include <deque>
#include <mutex>

#include "app/history/repack.h"
#include "base/text.h"
#include "os/background.h"
#include "os/clock.h"
#include "os/console.h"
#include "store/history/segment_writer.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kWriteEvery = 4s;  // the most that a kill loses
constexpr Duration kRetryEvery = 1s;
constexpr Duration kTidyEvery = 10min;
constexpr Duration kTidyRetryEvery = 1min;
constexpr Duration kLongestBlock = 30s;  // of the samples' own time, which may run faster than ours
constexpr size_t kMostBlockItems = 20'000;
constexpr size_t kMostQueuedBytes = size_t{4} << 20;  // while the disk hangs
// A short frame may still fit into the last block of a file on a disk that is full.
constexpr int kWritesToRecover = 3;

class Keeper final : public HistoryKeeper {
 public:
  Keeper(store::HistoryFolder folder, store::Retention retention, const SourceInfo& source)
      : folder_(std::move(folder)),
        writer_(folder_),
        retention_(retention),
        encoder_(source.simulated, source.time_base),
        first_number_(writer_.number()),
        open_number_(writer_.number()) {
    tidying_.emplace([this](const std::atomic<bool>& stopping) { return tidy(stopping); });
    writing_.emplace([this](const std::atomic<bool>& /*stopping*/) { return write(); });
  }
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  ~Keeper() override {
    writing_.reset();
    write();
    writer_.close();
    tidying_.reset();
  }

  void add(const Sample& sample) override {
    const std::scoped_lock lock(mutex_);
    const bool ends_the_block =
        !encoder_.empty() && (sample.time <= encoder_.last() || sample.time - encoder_.first() >= kLongestBlock ||
                              encoder_.items() >= kMostBlockItems);
    if (ends_the_block) queue_the_block();
    encoder_.add(sample);
    // The first sample goes out at once, so that there is a history from the first moment.
    const bool is_first = !std::exchange(has_begun_, true);
    if (ends_the_block || is_first) writing_->hurry();
  }

  void set_retention(store::Retention retention) override {
    const std::scoped_lock lock(mutex_);
    retention_ = retention;
    tidying_->hurry();
  }

  HistoryHealth health() const override {
    const std::scoped_lock lock(mutex_);
    return {problem(), static_cast<double>(closed_bytes_ + open_bytes_), dropped_samples_};
  }

 private:
  // These two need the mutex.
  std::string problem() const {
    if (overflowing_) return sprint("the disk is too slow for the history in {}", folder_.path());
    const std::string& cause = write_failure_.empty() ? repack_failure_ : write_failure_;
    return cause.empty() ? "" : sprint("cannot write the history in {}: {}", folder_.path(), cause);
  }

  void queue_the_block() {
    store::EncodedBlock block = encoder_.take();
    if (queued_bytes_ >= kMostQueuedBytes) {
      overflowing_ = true;
      dropped_samples_ += block.samples;
      return;
    }
    queued_bytes_ += block.bytes.size();
    queue_.push_back(std::move(block));
  }

  void tell_of_a_change() {
    std::unique_lock lock(mutex_);
    const std::string now = problem();
    if (std::exchange(told_of_problem_, !now.empty()) == !now.empty()) return;
    const uint64_t dropped = dropped_samples_ - (now.empty() ? std::exchange(dropped_before_, dropped_samples_) : 0);
    lock.unlock();
    os::tell(now.empty() ? sprint("the history is being written again. {} samples were lost.", dropped)
                         : as_sentence(now) + " Monitoring goes on.");
  }

  Duration write() {
    std::unique_lock lock(mutex_);
    if (!encoder_.empty() && queued_bytes_ < kMostQueuedBytes) queue_the_block();
    while (!queue_.empty()) {
      const store::EncodedBlock block = std::move(queue_.front());
      queue_.pop_front();
      queued_bytes_ -= block.bytes.size();
      const double most_bytes = retention_.most_segment_bytes();
      lock.unlock();
      const Result<> written = writer_.append(block, most_bytes);
      lock.lock();
      account_for(block, written);
    }
    const bool failing = !write_failure_.empty();
    lock.unlock();
    tell_of_a_change();
    lock.lock();
    overflowing_ = false;
    return failing ? kRetryEvery : kWriteEvery;
  }

  void account_for(const store::EncodedBlock& block, const Result<>& written) {
    good_writes_ = written ? std::min(good_writes_ + 1, kWritesToRecover) : 0;
    if (!written) {
      write_failure_ = written.error().message;
      dropped_samples_ += block.samples;
    } else if (good_writes_ == kWritesToRecover && !write_failure_.empty()) {
      write_failure_.clear();
      tidying_->hurry();
    }
    if (std::exchange(open_number_, writer_.number()) != writer_.number()) {
      closed_bytes_ += open_bytes_;
      tidying_->hurry();
    }
    open_bytes_ = writer_.open_bytes();
  }

  Duration tidy(const std::atomic<bool>& stopping) {
    std::unique_lock lock(mutex_);
    const uint64_t open_number = open_number_;
    const store::Retention retention = retention_;
    lock.unlock();
    const Result<> repacked = repack_closed_segments(folder_, open_number, stopping);
    const int64_t bytes =
        store::expire(folder_, {first_number_, open_number, os::uptime() - began_}, retention,
                      [&](const store::Segment& segment) { return ensure_summary(folder_, segment, stopping); });
    lock.lock();
    closed_bytes_ = bytes;
    repack_failure_ = repacked ? "" : repacked.error().message;
    lock.unlock();
    tell_of_a_change();
    return std::min(repacked ? kTidyEvery : kTidyRetryEvery,
                    std::max<Duration>(std::min(retention.age, retention.full_detail) / 4, 1s));
  }

  store::HistoryFolder folder_;
  store::SegmentWriter writer_;  // the writing thread's

  mutable std::mutex mutex_;  // for all below, and never held while the disk is used
  store::Retention retention_;
  store::BlockEncoder encoder_;
  std::deque<store::EncodedBlock> queue_;
  size_t queued_bytes_ = 0;
  bool has_begun_ = false;
  const Duration began_ = os::uptime();
  const uint64_t first_number_;
  uint64_t open_number_;
  int64_t open_bytes_ = 0;
  int64_t closed_bytes_ = 0;
  std::string write_failure_;
  std::string repack_failure_;
  bool overflowing_ = false;
  bool told_of_problem_ = false;
  int good_writes_ = 0;
  uint64_t dropped_samples_ = 0;
  uint64_t dropped_before_ = 0;  // the present problem

  std::optional<os::RepeatedWork> tidying_;
  std::optional<os::RepeatedWork> writing_;
};

}  // namespace

Result<std::unique_ptr<HistoryKeeper>> HistoryKeeper::open(const std::string& folder, store::Retention retention,
                                                           const SourceInfo& source) {
  auto locked = store::HistoryFolder::lock(folder);
  if (!locked) return fail(locked.error());
  return std::make_unique<Keeper>(std::move(*locked), retention, source);
}

}  // namespace gpuwhy::app
