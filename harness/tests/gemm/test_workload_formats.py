"""The formats of AMD's libraries and of PyTorch, and what a workload's share counts."""

import pytest

from gpuconform.errors import InputError
from gpuconform.gemm.library import load_library
from gpuconform.gemm.workload import read_workload
from gpuconform.kernel import Kind, ptx_signature

HALVES = "--a_type f16_r --b_type f16_r --c_type f16_r --d_type f16_r"
DESCRIBED = (
    "Adesc=[type=R_16BF rows=20 cols=30 ld=20] Bdesc=[type=R_16BF rows=20 cols=10 ld=20] "
    "Cdesc=[type=R_16BF rows=30 cols=10 ld=30] Ddesc=[type=R_16BF rows=30 cols=10 ld=30] "
    "computeDesc=[computeType=COMPUTE_32F transA=OP_T transB=OP_N epilogue=EPILOGUE_BIAS]"
)


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "log").write_text(text)
        return read_workload(tmp_path / "log")

    return from_text


@pytest.mark.parametrize(
    ("text", "label", "times", "beta"),
    [
        (
            f"hipblaslt-bench --api_method c -m 30 -n 10 -k 20 --stride_a 0 --beta 0.000000 "
            f"--transA T --batch_count 2 {HALVES} --scale_type f32_r --compute_type c_f32_r",
            "half_float-TN-30x10x20x2",
            1,
            0,
        ),
        (
            "hipblaslt-bench -r f32_r --compute_type xf32_r --sizem 5 -n 9 -k 8",
            "float-NN-5x9x8",
            1,
            0,
        ),
        (
            f"[x][HIPBLASLT][7][Trace][rocblaslt_matmul] {DESCRIBED} beta=1",
            "bfloat16-TN-30x10x20",
            1,
            1,
        ),
        (
            "- { function: matmul, M: 3, N: 4, K: 5, transB: T, a_type: f16_r, "
            "compute_type: c_f32_r, beta: 0, call_count: 9 }",
            "half_float-NT-3x4x5",
            9,
            0,
        ),
        (
            "[0]:transA,transB,grouped_gemm,m,n,k,d_type,compute_type,bias_type,us\n"
            "  T,N,0,3,4,5,bf16_r,f32_r,f32_r,1.5",
            "bfloat16-TN-3x4x5",
            1,
            0,
        ),
        ("rocblas_dgemm,T,N,3,4,5,1,0x1,5,0x2,5,0,0x3,3,atomics_allowed", "double-TN-3x4x5", 1, 0),
        (
            "rocblas_cgemm_batched,C,N,3,4,5,(1,0),0x1,5,0x2,5,(0,2),0x3,3,7",
            "complex_float-CN-3x4x5x7",
            1,
            1,
        ),
        (
            "rocblas_gemm_strided_batched_ex,N,N,3,4,5,1,0x1,f16_r,3,15,0x2,f16_r,5,20,0,0x3,f16_r,"
            "3,12,0x3,f16_r,3,12,6,f32_r,0,0,none,atomics_allowed",
            "half_float-NN-3x4x5x6",
            1,
            0,
        ),
        (
            "- { rocblas_function: rocblas_sgemm, M: 3, N: 4, K: 5, call_count: 2 }",
            "float-NN-3x4x5",
            2,
            1,
        ),
        (
            "Validator,PT_VERSION,2\nGemmAndBiasTunableOp_Half_TN,tn_3_4_5_ld_5_5_3,Default,0.1",
            "half_float-TN-3x4x5",
            1,
            1,
        ),
        ("GemmStridedBatchedTunableOp_BFloat16_NT,nt_3_4_5_B_6", "bfloat16-NT-3x4x5x6", 1, 1),
        ('m,n,k,count\n"2,048",8,"16,000","1,200"', "float-NN-2048x8x16000", 1200, 0),
        (
            "M;N;K;Layout;B;in_dtype\n2.048;1 024;4;TN;3;torch.bfloat16",
            "bfloat16-TN-2048x1024x4x3",
            1,
            0,
        ),
    ],
)
def test_each_format_gives_its_problem(read, text, label, times, beta):
    workload = read(text)
    assert [(p.label, count, p.beta) for p, count in workload.selected] == [(label, times, beta)]
    assert "hold 100% of" in workload.summary()


def test_a_panel_of_a_large_matrix_is_packed_and_a_large_problem_kept(read):
    panel = "rocblas-bench -r d -m 9000 -n 9000 -k 256 --lda 70000 --ldb 70000 --ldc 70000"
    large, packed = (call.problem for call in read(f"{panel}\nm,n,k\n150000,16384,4096").selected)
    assert (large.m, packed.lda, packed.ldb, packed.ldc) == (150000, 9000, 256, 9000)


@pytest.mark.parametrize(
    "dropped",
    [
        "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_1000_10_10_ld_10_10_1000",
        "1000,10,10,fp8",
    ],
)
def test_what_is_dropped_counts_in_the_share(read, dropped):
    assert "hold 0.001% of the operations" in read(f"m,n,k,type\n1,1,1,fp32\n{dropped}").summary()


def test_nothing_is_replaced_in_silence(read):
    summary = read("m,n,k,type\n1,2,3,\nmany,2,3,fp32").summary()
    assert "Assumed 1 ×: the default for an empty 'type'" in summary
    assert "leaves out 1 records of unreadable size" in summary


@pytest.mark.parametrize("title", ["lhs_transposed", "weight type", "micro_batch", "a_major"])
def test_a_column_that_may_decide_the_problem_is_never_ignored(read, title):
    with pytest.raises(InputError, match=f"{title}.* is not understood"):
        read(f"m,n,k,{title}\n1,2,3,1")


def test_a_device_that_skips_a_problem_says_what_share_it_ran(shell):
    (shell.folder / "shapes.csv").write_text("m,n,k\n150000,16384,4096\n256,16,256")
    options = "--profile", "smoke", "--device", "opencl", "--only", "gemm", "-k", "gemm.workload"
    said = " ".join(
        shell("run", *options, "--workload", "shapes.csv", "--out", "run").stdout.split()
    )
    assert "ran 1 of the 2 selected GEMM problems, which hold 0.00001% of" in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("TensileLibrary.yaml", "- {MinimumRequiredVersion: 4.33.0}\n- aldebaran"),
        ("TensileLibrary.yaml", "solutions: [{name: Cijk, sizeMapping: {}}]\nlibrary: {}"),
        ("TensileLibrary_lazy_gfx90a.dat", ""),
    ],
)
def test_a_library_of_amd_tensile_is_named_as_such(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="AMD Tensile's own format"):
        load_library(tmp_path)


def test_a_hidden_parameter_of_ptx_is_read():
    ptx = ".entry k(.param .u64 .ptr .global .align 1 p, .hidden .param .align 64 .b8 map[128]) {}"
    assert [(p.kind, p.size) for p in ptx_signature(ptx, "k")][1] == (Kind.STRUCT, 128)
