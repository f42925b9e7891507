#pragma once
// Where each CPython keeps what a stack needs, on 64-bit little-endian machines. The numbers are offsetof() of the
// fields named beside them, and tests/hosts checks each row against that interpreter's own tracebacks.
#include <array>
#include <cstdint>
#include <string_view>

namespace cudawatch::hosts {

// How the frames of one call of _PyEval_EvalFrameDefault are told apart from the next call's.
enum class FrameModel {
  one_per_call,  // 3.10: each frame has a call, and a CFrame on the native stack, to itself
  entry_flag,    // 3.11: a call's outermost frame has is_entry set; each call has a _PyCFrame on the native stack
  entry_frame,   // 3.12 and later: each call links in a placeholder frame that lies on the native stack
};

constexpr uint16_t absent = 0xffff;

struct ThreadLayout {
  uint16_t frame = absent;   // frame, current_frame; if absent, it is found through the cframe
  uint16_t cframe = absent;  // cframe
  uint16_t cframe_frame = absent;
  uint16_t cframe_previous = absent;
};

struct FrameLayout {
  uint16_t previous;     // f_back, previous
  uint16_t code;         // f_code, f_executable
  uint16_t instruction;  // f_lasti, prev_instr, instr_ptr
  uint16_t locals;       // f_localsplus, localsplus
  uint16_t owner = absent;
  uint16_t is_entry = absent;
  uint16_t tlbc_index = absent;
};

struct CodeLayout {
  uint16_t size;  // PyCode_Type.tp_basicsize; from 3.11 the bytecode starts there
  uint16_t file;  // co_filename
  uint16_t name;  // co_qualname, or co_name in 3.10
  uint16_t first_line;
  uint16_t line_table;
  uint16_t first_traceable = absent;
  uint16_t serial = absent;  // co_version
  uint16_t tlbc = absent;    // each thread's own copy of the bytecode
};

struct StringLayout {
  uint16_t ascii_data;    // sizeof(PyASCIIObject)
  uint16_t compact_data;  // sizeof(PyCompactUnicodeObject)
  uint16_t kind_shift;    // in the state word, where the compact and ascii bits follow the three of the kind
};

struct PythonLayout {
  std::string_view version;
  uint16_t header;  // sizeof(PyObject): 32 in free-threaded builds
  FrameModel model;
  ThreadLayout thread;
  FrameLayout frame;
  CodeLayout code;
  StringLayout string;

  // Fields that follow the header in every version.
  constexpr size_t type() const { return header - 8; }
  constexpr size_t length() const { return header; }
  constexpr size_t cached_hash() const { return header + 8; }
  constexpr size_t string_state() const { return header + 16; }
  constexpr size_t bytes_data() const { return header + 16; }
  constexpr size_t type_basic_size() const { return header + 16; }
};

constexpr uint8_t owned_by_generator = 1;
constexpr uint8_t first_placeholder_owner = 3;
constexpr size_t tlbc_entries = 8;

inline constexpr std::array<PythonLayout, 7> python_layouts{{
    {"3.10.",
     16,
     FrameModel::one_per_call,
     {.frame = 24, .cframe = 48, .cframe_previous = 8},
     {.previous = 24, .code = 32, .instruction = 96, .locals = 352},
     {.size = 176, .file = 104, .name = 112, .first_line = 40, .line_table = 120},
     {.ascii_data = 48, .compact_data = 72, .kind_shift = 2}},
    {"3.11.",
     16,
     FrameModel::entry_flag,
     {.cframe = 56, .cframe_frame = 8, .cframe_previous = 16},
     {.previous = 48, .code = 32, .instruction = 56, .locals = 72, .owner = 69, .is_entry = 68},
     {.size = 184, .file = 112, .name = 128, .first_line = 72, .line_table = 136, .first_traceable = 168},
     {.ascii_data = 48, .compact_data = 72, .kind_shift = 2}},
    {"3.12.",
     16,
     FrameModel::entry_frame,
     {.cframe = 56, .cframe_frame = 0},
     {.previous = 8, .code = 0, .instruction = 56, .locals = 72, .owner = 70},
     {.size = 192, .file = 112, .name = 128, .first_line = 68, .line_table = 136, .first_traceable = 176, .serial = 92},
     {.ascii_data = 40, .compact_data = 56, .kind_shift = 2}},
    {"3.13.",
     16,
     FrameModel::entry_frame,
     {.frame = 72},
     {.previous = 8, .code = 0, .instruction = 56, .locals = 72, .owner = 70},
     {.size = 200, .file = 112, .name = 128, .first_line = 68, .line_table = 136, .first_traceable = 184, .serial = 92},
     {.ascii_data = 40, .compact_data = 56, .kind_shift = 2}},
    {"3.13.",
     32,
     FrameModel::entry_frame,
     {.frame = 72},
     {.previous = 8, .code = 0, .instruction = 56, .locals = 72, .owner = 70},
     {.size = 216,
      .file = 128,
      .name = 144,
      .first_line = 84,
      .line_table = 152,
      .first_traceable = 200,
      .serial = 108},
     {.ascii_data = 56, .compact_data = 72, .kind_shift = 2}},
    {"3.14.",
     16,
     FrameModel::entry_frame,
     {.frame = 72},
     {.previous = 8, .code = 0, .instruction = 56, .locals = 80, .owner = 74},
     {.size = 208, .file = 112, .name = 128, .first_line = 68, .line_table = 136, .first_traceable = 192, .serial = 92},
     {.ascii_data = 40, .compact_data = 56, .kind_shift = 2}},
    {"3.14.",
     32,
     FrameModel::entry_frame,
     {.frame = 72},
     {.previous = 8, .code = 0, .instruction = 56, .locals = 80, .owner = 78, .tlbc_index = 72},
     {.size = 232,
      .file = 128,
      .name = 144,
      .first_line = 84,
      .line_table = 152,
      .first_traceable = 208,
      .serial = 108,
      .tlbc = 224},
     {.ascii_data = 56, .compact_data = 72, .kind_shift = 8}},
}};

}  // namespace cudawatch::hosts
