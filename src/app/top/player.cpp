#include "app/top/player.h"

#include <cmath>

namespace gpuwhy::app {
namespace {

constexpr double kSlowest = 0.5;
constexpr double kFastest = 4096;
constexpr Duration kShortestFrame = 100ms;

}  // namespace

void Player::advance(Duration elapsed, view::Board& board, bool loading) {
  if (buffer_.size() == 0) return;
  const size_t last = buffer_.size() - 1;
  if (!speed_ && last > 0) {
    // About a reading a second, even from a log with a row every minute.
    const double apart = to_seconds(buffer_.time_at(1) - buffer_.time_at(0));
    speed_ = std::clamp(std::exp2(std::floor(std::log2(std::max(apart, 1.0)))), 1.0, kFastest);
  }
  if (!tick_ || (following_ && !board.paused)) {
    seek(following_ ? last : 0, board);
  } else if (!board.paused && *tick_ < last) {
    // A gap in the readings is not sat through.
    const Time next_begins = buffer_.time_at(*tick_ + 1) - buffer_.sample_at(*tick_ + 1).span;
    clock_ =
        std::min(std::max(clock_, next_begins) + from_seconds(to_seconds(elapsed) * *speed_), buffer_.time_at(last));
    show(std::max(buffer_.tick_at(clock_), *tick_), board);
  }
  if (*tick_ == last && !loading) board.paused = true;
  board.verdicts = buffer_.verdicts_at(*tick_);
  board.playback = {buffer_.time_at(0), buffer_.time_at(last), speed_.value_or(1), loading};
  for (const auto& [tick, severity] : buffer_.marks())
    board.playback->marks.emplace_back(buffer_.time_at(tick), severity);
}

Duration Player::until_next_frame(const view::Board& board) const {
  if (board.paused || !tick_ || *tick_ + 1 >= buffer_.size()) return 1s;
  const Duration until_next = from_seconds(to_seconds(buffer_.time_at(*tick_ + 1) - clock_) / speed_.value_or(1));
  return std::clamp<Duration>(until_next, kShortestFrame, 1s);
}

void Player::show(size_t tick, view::Board& board) {
  if (tick_ == tick) return;
  size_t next = tick_.value_or(0) + 1;
  if (!tick_ || tick < *tick_ || tick - *tick_ > view::Board::kTicksKept) {
    view::Board fresh;
    fresh.source = std::move(board.source);
    fresh.notes = std::move(board.notes);
    fresh.paused = board.paused;
    board = std::move(fresh);
    next = tick - std::min(tick, view::Board::kTicksKept);
  }
  for (; next <= tick; ++next) {
    board.add(buffer_.sample_at(next));
    // The last few, so that a state has settled as it would have in playing.
    if (tick - next < 4) board.refresh();
  }
  tick_ = tick;
}

void Player::seek(size_t tick, view::Board& board) {
  show(tick, board);
  clock_ = buffer_.time_at(tick);
}

std::string Player::go_to_finding(bool next, view::Board& board) {
  std::optional<size_t> target;
  for (const auto& [tick, severity] : buffer_.marks()) {
    if (next ? tick > *tick_ && !target : tick < *tick_) target = tick;
  }
  if (!target) return next ? "No finding appears after this." : "No finding appears before this.";
  board.paused = true;
  seek(*target, board);
  return "";
}

std::string Player::handle(const view::Request& request, view::Board& board) {
  using enum view::Request::Kind;
  if (!tick_) return "";
  const size_t last = buffer_.size() - 1;
  const Duration length = buffer_.time_at(last) - buffer_.time_at(0);
  const Duration distance = from_seconds(to_seconds(length) * request.amount);
  const size_t neighbour = request.amount > 0 ? std::min(*tick_ + 1, last) : std::max<size_t>(*tick_, 1) - 1;
  if (request.kind != Pause && request.kind != Speed) following_ = request.kind == SeekTo && request.amount >= 1;
  switch (request.kind) {
    case Pause:
      if (board.paused && *tick_ == last && !(board.playback && board.playback->loading)) {
        following_ = false;
        seek(0, board);
      }
      board.paused = !board.paused;
      break;
    case Step:
      board.paused = true;
      seek(neighbour, board);
      break;
    case Skip: {
      const size_t target = buffer_.tick_at(clock_ + distance);
      seek(target == *tick_ ? neighbour : target, board);
      break;
    }
    case SeekTo:
      seek(request.amount >= 1 ? last : buffer_.tick_at(buffer_.time_at(0) + distance), board);
      break;
    case Speed:
      speed_ = std::clamp(speed_.value_or(1) * request.amount, kSlowest, kFastest);
      break;
    case Jump:
      return go_to_finding(request.amount > 0, board);
    default:
      break;
  }
  return "";
}

}  // namespace gpuwhy::app
