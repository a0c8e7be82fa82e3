#pragma once

#include "app/top/tape.h"
#include "view/top/controls.h"

namespace gpuwhy::app {

// Moves through a tape, which may still be growing, and keeps a board at that place. It reads no clock.
class Player {
 public:
  // One that `follows` keeps to the newest tick until the user goes elsewhere.
  Player(Tape& tape, bool follows) : tape_(tape), following_(follows) {}

  // Plays for `elapsed` of real time.
  void advance(Duration elapsed, view::Board& board, bool loading);

  // Returns what to tell the user, if anything.
  std::string obey(const view::Request& request, view::Board& board);

  // Until advance() has more to show.
  Duration patience(const view::Board& board) const;

 private:
  void show(size_t tick, view::Board& board);
  void seek(size_t tick, view::Board& board);
  std::string go_to_finding(bool next, view::Board& board);

  Tape& tape_;
  bool following_;
  std::optional<size_t> tick_;
  Time clock_;
  std::optional<double> speed_;
};

}  // namespace gpuwhy::app
