"""The reader of disassembly, on which the other tests here rely."""

from machine_code import Kernel

LISTING = """
        /*0000*/                   FFMA R0, R1, R2, R0 ;
.L_x_0:
        /*0010*/                   MOV R3, RZ ;
.L_x_1:
        /*0020*/              @!P2 BRA `(.L_x_2) ;
        /*0030*/                   LDG.E.128.CONSTANT R4, desc[UR8][R8.64] ;
        /*0040*/                   FADD R4, R4, R4 ;
.L_x_2:
        /*0050*/                   FFMA R0, R4, R5, R0 ;
        /*0060*/                   FFMA R1, R6, R7, R1 ;
        /*0070*/               @P0 BRA `(.L_x_3) ;
        /*0080*/                   FADD R2, R2, R0 ;
        /*0090*/                   STS [R9], R2 ;
.L_x_3:
        /*00a0*/              @!P1 BRA `(.L_x_1) ;
        /*00b0*/               @P3 BRA `(.L_x_0) ;
        /*00c0*/                   EXIT ;
.L_x_4:
        /*00d0*/                   BRA `(.L_x_4);
"""


def test_the_main_loop_is_the_inner_one_without_the_end_of_a_run():
    loop = Kernel.parse(LISTING).main_loop("FFMA")
    assert loop == {"BRA": 3, "LDG.E.128.CONSTANT": 1, "FADD": 1, "FFMA": 2}
    assert loop.share("FFMA") == 2 / 7
    assert [loop.of("LDG", "128"), loop.of("LDG", "64"), loop.of("LD")] == [1, 0, 0]


def test_a_kernel_that_does_no_such_work_has_no_main_loop():
    assert Kernel.parse(LISTING).main_loop("HMMA") is None
