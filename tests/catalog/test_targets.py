from truetick.catalog.targets import target_for


def place_of(on):
    return target_for(on).machine(on)


def test_spellings_of_one_board_share_a_lock():
    assert place_of("ssh://ci@pi:22") == place_of("ssh://pi") != place_of("ssh://pi:2222")
    assert place_of("serial:/dev/ttyACM0?baud=9600") == place_of("serial:/dev/ttyACM0")
    assert place_of("exec:docker exec -i box sh") == place_of("ssh://localhost") == place_of("local")
    assert place_of("exec:sh") == place_of("exec:/bin/bash -l") == place_of("local") != place_of("exec:ssh")
    assert place_of("ssh://127.0.0.1:2201") != place_of("local") != place_of("exec:srun sh")
