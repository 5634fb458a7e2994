// Blocks run one after another. In a block, each thread runs until it must wait for others.
#include <algorithm>

#include "thread.h"

namespace ptx {

// The driver's side of printf, where it has one.
__attribute__((weak)) void print(Thread &, const Instruction &);

namespace {

constexpr int TIME_SLICE = 1 << 16;

void call(Thread &thread, const Instruction &instruction)
{
    const Function &callee = *instruction.callee;
    if (instruction.target == "__assertfail")
        throw Fault{ASSERT, "an assertion failed"};
    if (instruction.target == "vprintf" && print)
        return print(thread, instruction);
    if (callee.code.empty())
        throw Unsupported("a call of " + instruction.target);
    for (std::size_t index = 0; index < callee.parameters.size(); index++) {
        const Operand &argument = instruction.operands.back().list[index];
        memcpy(thread.local + callee.parameters[index].offset, thread.local + argument.constant,
               argument.bytes);
    }
    thread.callers.push_back(thread.position);
    thread.position = {&callee, callee.code.data()};
}

void leave(Thread &thread, const Instruction &instruction)
{
    if (thread.callers.empty() || instruction.opcode == "exit") {
        thread.state = Thread::DONE;
        return;
    }
    const Function &callee = *thread.position.function;
    thread.position = thread.callers.back();
    thread.callers.pop_back();
    for (const Parameter &result : callee.results)
        memcpy(thread.local + thread.waiting_at().operands[0].list[0].constant,
               thread.local + result.offset, result.bytes);
}

void branch(Thread &thread, const Instruction &instruction)
{
    thread.position.next = &thread.position.function->code[instruction.variant];
}

void wait_at_barrier(Thread &thread, const Instruction &) { thread.state = Thread::AT_BARRIER; }

void trap(Thread &, const Instruction &) { throw Fault{LAUNCH_FAILED, "a trap"}; }

void do_nothing(Thread &, const Instruction &) {}

void refuse(Thread &, const Instruction &instruction)
{
    std::string name = instruction.opcode;
    for (const std::string &word : instruction.words)
        name += "." + word;
    throw Unsupported("the instruction " + name);
}

class Scheduler {
  public:
    Scheduler(const Module &module, const Function &kernel, const Launch &launch)
        : kernel(kernel), launch(launch),
          block{module, launch, std::vector<char>(module.shared_bytes), {}},
          threads(launch.block[0] * launch.block[1] * launch.block[2])
    {
    }

    void run_block(const unsigned (&index)[3])
    {
        // Shared memory holds what earlier blocks left, never zeros to rely on.
        std::fill_n(block.static_shared.begin() + kernel.shared_start, kernel.shared_bytes,
                    GARBAGE);
        block.dynamic_shared.assign(launch.dynamic_bytes, GARBAGE);
        for (Thread &thread : threads)
            thread.state = Thread::NEW;
        for (alive = threads.size(); alive;) {
            bool moved = false;
            for (Thread &thread : threads) {
                if (thread.state == Thread::NEW)
                    start(thread, index);
                moved |= step(thread);
            }
            if (!moved)
                release_barrier();
        }
    }

  private:
    const Function &kernel;
    const Launch &launch;
    Block block;
    std::vector<Thread> threads;
    std::size_t alive = 0;
    std::vector<std::unique_ptr<u64[]>> frames;
    std::vector<u64 *> spare_frames;

    void start(Thread &thread, const unsigned (&block_index)[3])
    {
        const Module &module = block.module;
        if (spare_frames.empty()) {
            frames.emplace_back(new u64[module.registers + module.local_bytes / 8 + 1]);
            spare_frames.push_back(frames.back().get());
        }
        u64 *registers = thread.registers = spare_frames.back();
        spare_frames.pop_back();
        thread.local = (char *)(registers + module.registers);
        thread.block = &block;
        thread.copies.clear();
        thread.position = {&kernel, kernel.code.data()};
        thread.state = Thread::RUNNING;
        unsigned number = &thread - threads.data();
        registers[ZERO] = 0;
        registers[LANE] = number % 32;
        registers[WARP] = number / 32;
        registers[LANES_BELOW] = (1u << number % 32) - 1;
        registers[DYNAMIC_BYTES] = launch.dynamic_bytes;
        for (int axis = 0; axis < 3; number /= launch.block[axis++]) {
            registers[TID + axis] = number % launch.block[axis];
            registers[NTID + axis] = launch.block[axis];
            registers[CTAID + axis] = block_index[axis];
            registers[NCTAID + axis] = launch.grid[axis];
        }
    }

    bool step(Thread &thread)
    {
        if (thread.state == Thread::AT_WARP_INSTRUCTION) {
            int number = &thread - threads.data(), first = number / 32 * 32;
            int lanes = std::min<int>(32, threads.size() - first);
            return try_warp_instruction(&threads[first], lanes, number % 32);
        }
        if (thread.state != Thread::RUNNING)
            return false;
        for (int left = TIME_SLICE; left && thread.state == Thread::RUNNING; left--) {
            const Instruction &instruction = *thread.position.next++;
            if (thread.holds(instruction.guard))
                instruction.run(thread, instruction);
        }
        if (thread.state == Thread::DONE) {
            spare_frames.push_back(thread.registers);
            alive--;
        }
        return true;
    }

    void release_barrier()
    {
        std::size_t votes = 0;
        for (Thread &thread : threads) {
            if (thread.state == Thread::AT_WARP_INSTRUCTION)
                throw Fault{LAUNCH_FAILED, "a warp waits for a lane that never comes"};
            if (thread.state == Thread::AT_BARRIER && thread.waiting_at().has(Mod::red))
                votes += thread.holds(thread.waiting_at().operands.back());
        }
        for (Thread &thread : threads) {
            if (thread.state != Thread::AT_BARRIER)
                continue;
            const Instruction &barrier = thread.waiting_at();
            if (barrier.has(Mod::red)) {
                bool outcome = barrier.has("and") ? votes == alive : votes > 0;
                thread.set(barrier.operands[0], barrier.has(Mod::popc) ? votes : outcome);
            }
            thread.state = Thread::RUNNING;
        }
    }
};

}  // namespace

Handler control_handler(Instruction &instruction)
{
    static const std::map<std::string, Handler> table{
        {"bra", branch},
        {"call", call},
        {"ret", leave},
        {"exit", leave},
        {"trap", trap},
        {"bar", wait_at_barrier},
        {"barrier", wait_at_barrier},
        {"membar", do_nothing},
        {"fence", do_nothing},
        {"nanosleep", do_nothing},
    };
    return look_up(table, instruction);
}

Handler handler_for(Instruction &instruction)
{
    for (auto family : {warp_handler, control_handler, memory_handler, compare_handler,
                        float_handler, integer_handler})
        if (Handler handler = family(instruction))
            return handler;
    return refuse;
}

void run(const Module &module, const Function &kernel, const Launch &launch)
{
    Scheduler scheduler(module, kernel, launch);
    for (unsigned z = 0; z < launch.grid[2]; z++)
        for (unsigned y = 0; y < launch.grid[1]; y++)
            for (unsigned x = 0; x < launch.grid[0]; x++)
                scheduler.run_block({x, y, z});
}

}  // namespace ptx
